"""Gemini's generateContent, and the wrapper that Code Assist puts around it. A thought signature is never touched."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import parse_qs

from ...config.model import Json
from ...engines.model.conversation import Entry, Slot
from .protocol import Credential, Host, Protocol, Purpose
from .texts import as_json, call_slot, nested, objects, string, text_slots
from .toolset import Tool
from .usage import Usage, count, is_count

_ALSO_OPENAIS = ("/v1/models", "/v1/files", "/v1/batches", "/v1/tunedModels", "/v1/cachedContents", "/v1/operations")
_RESULT_KEYS = ("output", "error", "content", "result")
_STATUSES = {401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 504: "DEADLINE_EXCEEDED"}
_SNAKE_CASE = {
    "functionCall": "function_call",
    "functionResponse": "function_response",
    "functionDeclarations": "function_declarations",
    "systemInstruction": "system_instruction",
    "thoughtSignature": "thought_signature",
    "toolConfig": "tool_config",
}


def _field(holder: Json, key: str) -> tuple[str, Any]:
    """The API takes both spellings of a name."""
    key = key if key in holder else _SNAKE_CASE[key]
    return key, holder.get(key)


def google_error(status: int, message: str) -> Json:
    name = _STATUSES.get(status, "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT")
    return {"error": {"code": status, "message": message, "status": name}}


class Gemini(Protocol):
    name = "gemini"
    host = Host(("gemini_upstream",), "https://generativelanguage.googleapis.com")
    paths = re.compile(r"(?:/upload)?/v1(?:beta|alpha)/|/v1/(?:models|tunedModels)/[^/]+:[a-z]+[A-Z]\w+$")
    routes: ClassVar[Mapping[str, Purpose]] = {":(?:g|streamG)enerateContent": "turn", ":countTokens": "count"}
    items_paths = (("contents",), ("generateContentRequest", "contents"))
    model_in_path = re.compile(r"(?<=/models/)[^/?]+?(?=(?::|%3[Aa])\w+(?:\?|$))")
    key_parameter = "key"

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        has_key = self.host is Gemini.host and "x-goog-api-key" in headers and "authorization" not in headers
        return super().claims(path, headers) or (has_key and path.startswith(_ALSO_OPENAIS))

    def recognises(self, body: Json) -> bool:
        has_parts = any("parts" in message for _, message in objects(body.get("messages")))
        return has_parts or "contents" in body or "contents" in nested(body, "request")

    def slots(self, item: Json) -> Iterator[Slot]:
        parts, unnamed = objects(item.get("parts")), Counter[str]()

        def call_id(function: Json) -> str:
            """Without ids, results answer calls by name and order."""
            unnamed[name := string(function.get("name"))] += 1
            return string(function.get("id")) or f"{name}#{unnamed[name]}"

        if any(part.get("thought") or _field(part, "thoughtSignature")[1] for _, part in parts):
            yield Slot(Entry("reasoning"))
        for at, part in parts:
            key, result = _field(part, "functionResponse")
            if call := nested(_field(part, "functionCall")[1]):
                yield call_slot(call_id(call), call.get("name"), as_json(call.get("args")), {})
            elif response := nested(result, "response"):
                entry = Entry("tool", call_id=call_id(result), failed=bool(response.get("error")))
                for name in _RESULT_KEYS:
                    yield from text_slots(string(response.get(name)), entry, ("parts", at, key, "response", name))
            elif not part.get("thought"):
                entry = Entry("assistant" if item.get("role") == "model" else "user")
                yield from text_slots(string(part.get("text")), entry, ("parts", at, "text"))

    def instructions(self, frame: Json) -> Iterator[Entry]:
        for _, part in objects(nested(_field(frame, "systemInstruction")[1]).get("parts")):
            if text := string(part.get("text")):
                yield Entry("system", text)

    def tools(self, frame: Json) -> Iterator[Tool]:
        for group_at, group in objects(frame.get("tools")):
            key, declarations = _field(group, "functionDeclarations")
            for at, tool in objects(declarations):
                has_schema = bool(tool.get("response") or tool.get("responseJsonSchema"))
                yield Tool(string(tool.get("name")), ("tools", group_at, key, at), tool, has_schema)

    def tool_choice(self, frame: Json) -> object:
        return _field(frame, "toolConfig")[1]

    def key_header(self, key: str) -> tuple[str, str]:
        return "x-goog-api-key", key

    def credential(self, headers: Mapping[str, str], path: str) -> Credential:
        in_query = parse_qs(path.partition("?")[2]).get(self.key_parameter)
        return Credential(in_query[0]) if in_query else super().credential(headers, path)

    def error(self, status: int, message: str, details: Json) -> Json:
        return google_error(status, message)

    def usage(self, stated: list[Json]) -> Usage | None:
        usage = next((each for each in reversed(stated) if is_count(each.get("promptTokenCount"))), None)
        if usage is None:
            return None
        prompt = usage["promptTokenCount"] + count(usage, "toolUsePromptTokenCount")
        output = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
        return Usage(prompt, output, count(usage, "cachedContentTokenCount"), 0)


class CodeAssist(Gemini):
    """What Gemini CLI speaks with a Google login."""

    name = "code-assist"
    host = Host(("code_assist_upstream", "gemini_upstream"), "https://cloudcode-pa.googleapis.com")
    paths = re.compile("/v1internal[:/]")
    items_paths = (("request", "contents"),)
    model_in_path = None

    def credential(self, headers: Mapping[str, str], path: str) -> Credential:
        return Credential("a Google login", is_login=True)
