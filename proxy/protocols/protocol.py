"""What an API has to say about itself. The defaults are those of OpenAI's, which most others follow."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from typing import ClassVar, Literal, NamedTuple
from urllib.parse import quote, unquote

from ...config.model import Json
from ...engines.model.conversation import Entry, Slot
from .document import Document, Edit
from .json_spans import Path
from .marks import CacheMarks
from .texts import nested, objects, string
from .toolset import Tool
from .usage import Usage, UsageReader

# A `count` is compressed like the turn that it measures. Of a `routed` request only the model's name is read.
Purpose = Literal["turn", "compaction", "count", "routed", "other"]

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    500: "api_error",
    502: "api_error",
    503: "api_error",
    504: "timeout_error",
}


class Host(NamedTuple):
    """Where an API's requests go. Only configuration picks it."""

    options: tuple[str, ...]  # the fields of `Options` that may name it; the first that is set counts
    default: str = ""  # used only while no upstream at all is configured
    prefix: str = ""  # the start of a path that a destination's base URL stands for
    priced_as: str = ""  # a provider in the price data, where its prices are its own
    aws_service: str = ""  # what a signature of AWS's for it names

    @property
    def flag(self) -> str:
        return "--" + self.options[0].replace("_", "-")


class Credential(NamedTuple):
    identity: str  # stays the same when a short-lived token is renewed
    is_login: bool = False  # a subscription, whose use is not billed by the token


class Protocol:
    name: ClassVar[str]
    host: ClassVar[Host] = Host(("upstream",), "https://api.openai.com/v1", "/v1")
    paths: ClassVar[re.Pattern[str]]  # the start of those that it claims
    routes: ClassVar[Mapping[str, Purpose]]  # a regex for the end of a path
    items_paths: ClassVar[tuple[Path, ...]] = (("messages",),)  # where a body may hold its conversation
    model_in_path: ClassVar[re.Pattern[str] | None] = None
    key_parameter: ClassVar[str] = ""  # a key may stand in the query under this name
    marks: ClassVar[CacheMarks | None] = None
    tool_search: ClassVar[Json | None] = None  # the provider's tool that loads deferred ones
    always_claude: ClassVar[bool] = False
    has_callers: ClassVar[bool] = False  # a call may say that a script made it

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        return self.paths.match(path) is not None

    def purpose(self, method: str, path: str) -> Purpose:
        for ending, purpose in self.routes.items():
            if method == "POST" and re.search(ending + "$", path):
                return purpose
        return "other"

    def recognises(self, body: Json) -> bool:
        """Whether a body without its route is plainly this protocol's."""
        return False

    def slots(self, item: Json) -> Iterable[Slot]:
        """The texts and calls of one item of the conversation."""
        raise NotImplementedError

    def instructions(self, frame: Json) -> Iterable[Entry]:
        """Those that stand outside the conversation."""
        return ()

    def tools(self, frame: Json) -> Iterable[Tool]:
        for at, tool in objects(frame.get("tools")):
            body = nested(tool, "function") or nested(tool, "custom") or tool
            yield Tool(string(body.get("name")), ("tools", at), tool, bool(body.get("output_schema")))

    def tool_choice(self, frame: Json) -> object:
        return frame.get("tool_choice", frame.get("function_call"))

    def model(self, frame: Json, path: str) -> str:
        in_path = self.model_in_path and self.model_in_path.search(path)
        return unquote(in_path[0]) if in_path else string(frame.get("model"))

    def with_model(self, document: Document, path: str, model: str) -> tuple[str, list[Edit]]:
        """The path and the edits that ask for another model."""
        if self.model_in_path:
            path = self.model_in_path.sub(quote(model, safe=":@"), path, count=1)
        return path, [document.replaced(("model",), model)] if document.has(("model",)) else []

    def may_drop_history(self, frame: Json) -> bool:
        """Whether the request lets the provider clear or cut old results. Clearing thinking alone does not count."""
        management = frame.get("context_management")
        edits = management.get("edits") if isinstance(management, dict) else management
        if any(not string(edit.get("type")).startswith("clear_thinking") for _, edit in objects(edits)):
            return True
        plugins = (plugin for _, plugin in objects(frame.get("plugins")) if plugin.get("enabled") is not False)
        compresses = any(plugin.get("id") == "context-compression" for plugin in plugins)  # OpenRouter's
        return compresses or frame.get("truncation") == "auto" or bool(frame.get("transforms"))

    def summarises(self, frame: Json) -> bool:
        """Whether it asks for a summary of the start of a conversation whose later turns are to stay valid."""
        return False

    def check(self, frame: Json) -> None:
        """Raise a Refusal for a request that would fail later if its text were rewritten now."""

    def refresh(self, document: Document, path: str) -> tuple[str, list[Edit]] | None:
        """The path and the edits that renew this request's cache entry without output, where there is a way."""
        return None

    def key_header(self, key: str) -> tuple[str, str]:
        return "Authorization", f"Bearer {key}"

    def credential(self, headers: Mapping[str, str], path: str) -> Credential:
        """Who pays for a request that goes upstream with these headers."""
        if account := headers.get("chatgpt-account-id"):
            return Credential(account, is_login=True)
        key = next(filter(None, (bare_key(headers.get(name, "")) for name in CREDENTIAL_HEADERS)), "")
        return Credential(_subject(key) or key)

    def error(self, status: int, message: str, details: Json) -> Json:
        return {"error": {"message": message, "type": error_type(status), "param": None, "code": None}}

    def usage_reader(self, headers: Mapping[str, str]) -> UsageReader:
        return UsageReader(self.usage, headers.get("Content-Encoding", ""))

    def usage(self, stated: list[Json]) -> Usage | None:
        """From the `usage` objects of one reply, in order."""
        raise NotImplementedError


def bare_key(credential: str) -> str:
    return credential[7:].strip() if credential[:7].lower() == "bearer " else credential


def error_type(status: int) -> str:
    return _ERROR_TYPES.get(status, "invalid_request_error")


def _subject(token: str) -> str:
    """Whose JWT this is. It is not verified: the provider does that, and bills no one for a forged token."""
    try:
        claims = nested(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))) if token[:3] == "eyJ" else {}
    except ValueError, IndexError, RecursionError:
        return ""
    return f"{claims.get('iss')} {claims['sub']}" if claims.get("sub") else ""
