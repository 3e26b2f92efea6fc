"""What a format has to say about itself, and ways to read the values that most logs share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from .....config.model import Json
from .....engines.model.conversation import Call, Entry, Role
from ....protocols.texts import as_json, string, text_slots
from ....protocols.usage import Usage
from ....telemetry.prices import is_claude
from ..recording import Recording

_LAST_SECOND = 2**35
_SLOWEST_START_SECONDS, _SLOWEST_TOKENS_A_SECOND = 30, 20


class LogFormat(NamedTuple):
    agent: str  # as `tersely stats` names it
    recognises: Callable[[Json], bool]  # a row; `recordings` gets the rows from the first of these on
    recordings: Callable[[Iterable[Json]], Iterator[Recording]]
    usual_files: Callable[[Mapping[str, str], Path], Iterable[Path]] = lambda env, home: ()  # or folders
    database_name: str = ""  # a glob, where the agent keeps a database
    database_rows: Callable[[Path], Iterator[tuple[Json, float]]] | None = None  # each with the share that is read


def folder(env: Mapping[str, str], variable: str, home: Path, usual: str) -> Path:
    """The one that an agent's variable names, or else `usual` within the home folder."""
    return expanded(env[variable], home) if env.get(variable) else home / usual


def expanded(path: str, home: Path) -> Path:
    return home / path[2:] if path[:2] in ("~", "~/") else Path(path)


def seconds(timestamp: Any) -> float:
    """Since 1970, from ISO 8601 or from milliseconds. 0 for anything else."""
    try:
        if type(timestamp) in (int, float):
            found = timestamp / 1000
        else:
            moment = datetime.fromisoformat(string(timestamp))
            found = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError, OverflowError:
        return 0
    return found if 0 < found < _LAST_SECOND else 0


def sent_at(last_input: float, reply: float, usage: Usage | None) -> float:
    """A request follows its last input at once, unless the reply came too late for that to be so."""
    longest = _SLOWEST_START_SECONDS + (usage.output_tokens if usage else 0) / _SLOWEST_TOKENS_A_SECOND
    return max(min(last_input, reply), reply - longest) if last_input and reply else reply or last_input


def if_billed(usage: Usage | None) -> Usage | None:
    """Agents log zeros for a request that failed, and in some copies of a reply."""
    return usage if usage and (usage.input_tokens or usage.output_tokens or usage.besides) else None


def text_entries(role: Role, content: Any, call_id: Any = "", *, failed: bool = False) -> list[Entry]:
    """From a string, or a list of parts."""
    return [slot.entry for slot in text_slots(content, Entry(role, call_id=string(call_id), failed=failed), ())]


def call_entry(call_id: Any, name: Any, arguments: Any) -> Entry:
    text = arguments if isinstance(arguments, str) else as_json(arguments)
    return Entry("assistant", calls=(Call(string(call_id), string(name), text),))


def reasoning_entry(signature: Any, model: str) -> Entry:
    """Only Claude's signatures bind the text before them."""
    return Entry("reasoning", signature=string(signature) if is_claude(model) else "")
