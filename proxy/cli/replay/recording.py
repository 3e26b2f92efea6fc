"""What every kind of file is reduced to: a conversation, and the requests that it went out in."""

import zlib
from dataclasses import dataclass, field

from ....config.model import Json
from ....config.regex import encoded
from ....engines.model.conversation import Entry
from ...conversations.conversation import Kind
from ...protocols.protocol import Protocol
from ...protocols.texts import string
from ...protocols.toolset import Toolset
from ...protocols.usage import Usage


class PromptAndTools:
    """What a request holds before its messages, as far as a file shows it."""

    def __init__(self, protocol: Protocol, frame: Json) -> None:
        instructions = list(protocol.instructions(frame))
        self.toolset = Toolset(protocol.tools(frame))
        self.entries = [*self.toolset.entries, *instructions]
        self.prompt_checksum = zlib.crc32(encoded("".join([entry.text for entry in instructions])))


@dataclass(slots=True, eq=False)
class LoggedRequest:
    """What a file says about one request. Any of it may be missing."""

    id: str = ""  # the same in each log that repeats this request; without one, it is known by its content
    at: float = 0  # when it went out
    model: str = ""
    usage: Usage | None = None
    is_login: bool | None = None  # whether a subscription paid
    prompt_and_tools: PromptAndTools | None = None
    suggests_login: bool = False
    is_inferred: bool = False  # from a reply within a later body, whose client may have edited the history since


@dataclass(slots=True)
class Recording:
    entries: list[Entry] = field(default_factory=list)  # of the messages
    requests: list[tuple[int, LoggedRequest]] = field(default_factory=list)  # each with the entries that it held
    kind: Kind = "main"
    summarises: LoggedRequest | None = None  # the last request before the compaction that it begins with
    lacks_start: bool = False  # its requests held earlier messages, which this file does not
    history_stays: bool = True
    lifetime: int | None = None  # of a body's cache marks, and 0 if it has none though it could; else usage tells


def side_request(request: LoggedRequest) -> Recording:
    """One of which only the usage is logged, such as a compaction's own."""
    return Recording(requests=[(0, request)], kind="side")


def entries_of(protocol: Protocol, item: Json) -> list[Entry]:
    return [slot.entry for slot in protocol.slots(item)]


def is_reply(item: Json) -> bool:
    kind = string(item.get("type"))
    return item.get("role") in ("assistant", "model") or kind == "reasoning" or kind.endswith("_call")
