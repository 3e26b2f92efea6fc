"""A provider that binds each thinking block to all that precedes it, and an agent that talks to it.

A signature covers the system prompt, the tools and every earlier message. It ignores cache marks, whether a text is
a string or a list, and other thinking. A compaction block stands for the messages that it summarised.
"""

import copy
import hashlib
import json

from aiohttp import web

from .servers import ANTHROPIC


def _thinking(message):
    if message.get("type") == "reasoning":  # as LiteLLM carries it through Responses
        return json.loads(message["encrypted_content"])
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    return [block for block in blocks if block["type"] == "thinking"] + message.get("thinking_blocks", [])


def without_thinking(message):
    kept = {key: value for key, value in message.items() if key != "thinking_blocks"}
    if isinstance(kept.get("content"), list):
        kept["content"] = [block for block in kept["content"] if block["type"] != "thinking"]
    return kept


def unmarked(value):
    """Without cache marks, and with a list of one text as that text."""
    if isinstance(value, dict):
        return {key: unmarked(inner) for key, inner in value.items() if key != "cache_control"}
    if not isinstance(value, list):
        return value
    plain = list(map(unmarked, value))
    is_one_text = len(plain) == 1 and isinstance(plain[0], dict) and plain[0].keys() == {"type", "text"}
    return plain[0]["text"] if is_one_text else plain


def _digest(*values):
    return hashlib.sha256(json.dumps(unmarked(list(values))).encode()).hexdigest()


def _summary_of(message):
    blocks = message.get("content")
    return blocks[0]["signature"] if isinstance(blocks, list) and blocks and blocks[0]["type"] == "compaction" else None


class Signer:
    """Takes over a mock upstream. With `binds` off it still signs, but checks nothing, as older models do."""

    def __init__(self, upstream):
        self.upstream = upstream
        self.rejections = 0
        self.binds = True
        upstream.handler = self._answer

    async def _answer(self, request, body):
        body = json.loads(body)
        prefix = _digest(body.get("system"), body.get("tools"))
        for at, message in enumerate(body.get("messages") or body["input"]):
            for block in _thinking(message):
                if self.binds and block["signature"] != _digest(prefix, block["thinking"]):
                    self.rejections += 1
                    error = {"message": f"messages.{at}.content.0: Invalid `signature` in `thinking` block"}
                    return web.json_response({"type": "error", "error": error}, status=400)
            if message.get("type") != "reasoning":
                prefix = _summary_of(message) or _digest(prefix, without_thinking(message))
        if "compaction" in body:
            return web.json_response({"type": "compaction", "content": f"Summary {prefix}.", "signature": prefix})
        thought = f"thought {len(self.upstream.received)}"
        return web.json_response({"type": "thinking", "thinking": thought, "signature": _digest(prefix, thought)})


class Agent:
    def __init__(self, protocol, signer, task="Fix the tests.", **fields):
        self.protocol = protocol
        self.signer = signer
        self.messages = [{"role": "user", "content": task}]
        self.fields = fields
        self.thinking = None
        self.calls = 0
        self.call_prefix = "call_"

    def branch(self):
        other = copy.copy(self)
        other.messages, other.fields = copy.deepcopy(self.messages), self.fields.copy()
        return other

    async def post(self, proxy, headers=None, *, route=""):
        key = "input" if self.protocol == "responses" else "messages"
        body = {"model": "claude-sonnet-4-5", "max_tokens": 100, **self.fields, key: self.messages}
        if self.protocol == "messages":
            return await proxy.post(f"/v1/messages{route}", body, {**ANTHROPIC, **(headers or {})})
        return await proxy.post("/v1/responses" if key == "input" else "/v1/chat/completions", body, headers)

    async def ask(self, proxy, headers=None):
        """Return the messages that the provider accepted."""
        reply = await self.post(proxy, headers)
        assert reply.status == 200, await reply.text()
        self.thinking = await reply.json()
        accepted = self.signer.upstream.last.json
        return unmarked(accepted.get("messages") or accepted["input"])

    async def turn(self, proxy, *steps, headers=None, signed=True):
        """Add the last reply, its calls and their results, and ask again. Return the new results as they arrived."""
        if self.thinking is None:
            await self.ask(proxy, headers)
        self.add(*steps, signed=signed)
        accepted = await self.ask(proxy, headers)
        holders = accepted[-1]["content"] if self.protocol == "messages" else accepted[-len(steps) :]
        return [holder.get("content") or holder["output"] for holder in holders]

    async def compact(self, proxy, kept_turns, headers=None):
        """Have the provider summarise all but the last turns, which stay as they are."""
        cut, older = len(self.messages) - 2 * kept_turns, self.branch()
        older.messages, older.fields = self.messages[:cut], self.fields | {"compaction": {"type": "summarize"}}
        await older.ask(proxy, headers)
        self.messages = [{"role": "assistant", "content": [older.thinking]}, *self.messages[cut:]]

    def add(self, *steps, signed=True):
        calls = [(f"{self.call_prefix}{self.calls + n}", step) for n, step in enumerate(steps)]
        self.calls += len(steps)
        thinking = [self.thinking] if signed else []
        functions = [(id, {"name": step.tool, "arguments": json.dumps(step.arguments)}) for id, step in calls]
        if self.protocol == "messages":
            uses = [{"type": "tool_use", "id": id, "name": step.tool, "input": step.arguments} for id, step in calls]
            results = [{"type": "tool_result", "tool_use_id": id, "content": step.output} for id, step in calls]
            self.messages += [{"role": "assistant", "content": thinking + uses}, {"role": "user", "content": results}]
        elif self.protocol == "responses":
            self.messages += [{"type": "reasoning", "encrypted_content": json.dumps(thinking)}] * signed
            self.messages += [{"type": "function_call", "call_id": id, **function} for id, function in functions]
            self.messages += [{"type": "function_call_output", "call_id": id, "output": s.output} for id, s in calls]
        else:
            uses = [{"id": id, "type": "function", "function": function} for id, function in functions]
            self.messages.append(
                {"role": "assistant", "content": None, "thinking_blocks": thinking, "tool_calls": uses}
            )
            self.messages += [{"role": "tool", "tool_call_id": id, "content": step.output} for id, step in calls]
