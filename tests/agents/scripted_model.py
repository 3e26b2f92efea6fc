"""A model that plays a script in each API. As Claude, it signs its thinking, and checks it."""

import base64
import hashlib
import json
import re
import secrets
import struct
import zlib
from compression import zstd
from typing import NamedTuple

from aiohttp import web

DONE = "The tests pass now."


class Call(NamedTuple):
    name: str
    arguments: dict | str  # a string is a custom tool's free text


class ScriptedModel:
    """A handler for `mock_upstream`. A step is a `Call`, text to say, or a function of the request that gives one."""

    def __init__(self, steps, pages):
        self.steps = steps
        self.pages = pages  # what it answers to other routes, by path
        self.name = secrets.token_hex(4)
        self.turns = []  # the requests of the main conversation that were accepted
        self.rejected = []

    async def __call__(self, request, body):
        if request.path in self.pages:
            return web.json_response(self.pages[request.path])
        route = re.split("[/:]", request.path)[-1]
        if route in ("count_tokens", "count-tokens", "countTokens") or "count-tokens:" in request.path:
            return web.json_response(dict.fromkeys(("input_tokens", "inputTokens", "totalTokens"), len(body) // 4))
        if request.method != "POST" or not (reply := _REPLIES.get(route)):
            return web.json_response({"error": {"message": "no such route"}}, status=404)
        encoding = request.headers.get("Content-Encoding")  # Codex with a ChatGPT login sends zstd
        asked = json.loads(zstd.decompress(body) if encoding == "zstd" else body)
        asked = {"model": request.path.split("/")[-2], "stream": "stream" in route.lower()} | asked
        asked |= asked.get("request", {})  # Code Assist's wrapper
        if "thread" in asked:
            error = {"type": "invalid_request_error", "details": {"error_code": "thread_unsupported_request"}}
            return web.json_response({"type": "error", "error": error | {"message": "No threads."}}, status=400)
        if reply in (_messages, _bedrock) and (place := _first_bad_signature(asked)):
            self.rejected.append(asked)
            error = {"type": "invalid_request_error", "message": f"{place}: Invalid `signature` in `thinking` block"}
            return web.json_response({"type": "error", "error": error}, status=400)
        step = DONE
        has_tools = asked.get("tools") and asked.get("tool_choice") != "required"  # Qwen Code's side calls force one
        is_probe = asked.get("max_tokens") == 1
        if "input" in asked or has_tools or not (is_probe or any(isinstance(each, Call) for each in self.steps)):
            step = self.steps[len(self.turns)] if len(self.turns) < len(self.steps) else DONE
            step = step(asked) if callable(step) else step
            self.turns.append(asked)
        return reply(asked, step, f"call_{self.name}_{len(self.turns)}")


def key_in(request):
    """The one credential that a request carries; of a signature for AWS, its key's id."""
    assert "x-tersely-key" not in request.headers
    given = (request.headers.get(name) for name in ("Authorization", "x-api-key", "api-key", "x-goog-api-key"))
    (key,) = {re.sub(r"^Bearer |^AWS4-HMAC-SHA256 Credential=|/.*", "", each) for each in given if each}
    return key


def history(asked):
    """A request's messages, without what clients vary from turn to turn and providers ignore."""
    return _plain(asked.get("messages") or asked.get("contents") or asked["input"])


def _plain(value):
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if not isinstance(value, dict):
        return value
    value = {key: _plain(each) for key, each in value.items() if key != "cache_control"}
    if isinstance(value.get("content"), str):
        value["content"] = [{"type": "text", "text": value["content"]}]
    return value


def _signature(asked, until=None):
    """It binds the model, the system prompt, the tools and all earlier messages, but no cache mark or billing line."""
    messages = json.dumps(_plain(asked["messages"][:until]), sort_keys=True)
    system = _plain({"content": asked.get("system", [])})["content"]
    system = [block for block in system if not block["text"].startswith("x-anthropic-billing-header:")]
    tools = {
        tool["name"]: tool
        for tool in _plain(asked.get("tools", []))
        if not tool.get("defer_loading") or f'"{tool["name"]}", "type": "tool_reference"' in messages
    }
    bound = json.dumps([asked.get("model"), system, tools, messages], sort_keys=True)
    return hashlib.sha256(bound.encode()).hexdigest()


def _first_bad_signature(asked):
    for at, message in enumerate(_plain(asked["messages"])):
        for position, block in enumerate(message["content"]):
            if block["type"] == "thinking" and block["signature"] != _signature(asked, at):
                return f"messages.{at}.content.{position}"
    return None


def _events(*events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream")


def _chat(asked, step, call_id):
    message, finish = {"role": "assistant", "content": step}, "stop"
    if isinstance(step, Call):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        calls = [{"index": 0, "id": call_id, "type": "function", "function": function}]
        message, finish = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    reply = {"id": f"chat_{call_id}", "created": 1, "model": asked["model"], "usage": usage}
    if not asked.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return web.json_response(reply | {"object": "chat.completion", "choices": [choice]})
    choices = [{"index": 0, "delta": message}, {"index": 0, "delta": {}, "finish_reason": finish}]
    chunks = [json.dumps(reply | {"object": "chat.completion.chunk", "choices": [choice]}) for choice in choices]
    return web.Response(text="".join(f"data: {c}\n\n" for c in [*chunks, "[DONE]"]), content_type="text/event-stream")


def _responses(asked, step, call_id):
    if not isinstance(step, Call):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    elif isinstance(step.arguments, str):
        item = {"type": "custom_tool_call", "call_id": call_id, "name": step.name, "input": step.arguments}
    else:
        item = {"type": "function_call", "call_id": call_id, "name": step.name, "arguments": json.dumps(step.arguments)}
    reply = {"id": f"resp_{call_id}", "usage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}}
    return _events(
        {"type": "response.created", "response": {"id": reply["id"]}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": reply},
    )


def _messages(asked, step, call_id, stream=_events):
    thinking = {"type": "thinking", "thinking": "Next step.", "signature": _signature(asked)}
    if isinstance(step, Call):
        block, stop = {"type": "tool_use", "id": call_id, "name": step.name, "input": step.arguments}, "tool_use"
        empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, stop = {"type": "text", "text": step}, "end_turn"
        empty, delta = {"text": ""}, {"type": "text_delta", "text": step}
    usage = {"input_tokens": 100, "output_tokens": 10}
    reply = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": asked["model"], "usage": usage}
    if not asked.get("stream"):
        return web.json_response(reply | {"content": [thinking, block], "stop_reason": stop})
    thoughts = [{"type": f"{key}_delta", key: thinking[key]} for key in ("thinking", "signature")]
    return stream(
        {"type": "message_start", "message": reply | {"content": []}},
        *_block_events(0, thinking | {"thinking": "", "signature": ""}, thoughts),
        *_block_events(1, block | empty, [delta]),
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    )


def _block_events(index, start, deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def _bedrock(asked, step, call_id):
    def stream(*events):
        return web.Response(body=b"".join(map(_aws_event, events)), content_type="application/vnd.amazon.eventstream")

    return _messages(asked, step, call_id, stream)


def _aws_event(event):
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def _gemini(asked, step, call_id):
    part = {"text": step}
    if isinstance(step, Call):
        call = {"id": call_id, "name": step.name, "args": step.arguments}
        part = {"functionCall": call, "thoughtSignature": base64.b64encode(call_id.encode()).decode()}
    reply = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
    }
    reply = {"response": reply} if "request" in asked else reply
    if not asked["stream"]:
        return web.json_response(reply)
    return web.Response(text=f"data: {json.dumps(reply)}\r\n\r\n", content_type="text/event-stream")


_REPLIES = {
    "completions": _chat,
    "responses": _responses,
    **dict.fromkeys(("messages", "rawPredict", "streamRawPredict"), _messages),
    **dict.fromkeys(("invoke", "invoke-with-response-stream"), _bedrock),
    **dict.fromkeys(("generateContent", "streamGenerateContent"), _gemini),
}
