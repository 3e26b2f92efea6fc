"""A provider with Claude's prompt cache and a bill, on a clock that the test moves; and a client of it."""

import json
import time

from aiohttp import web

from tersely.engines.model.tokens import count_tokens

from .conversations import messages_body
from .servers import ANTHROPIC
from .signing import unmarked
from .stores import suite

MODEL = "claude-opus-5-6"
DOLLARS_A_TOKEN = 4e-6
READ, WRITE, OUTPUT = 0.05, {300: 1.25, 3600: 2}, 5
SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
PROMPT = " ".join(f"Rule {n} says to read before you write." for n in range(300))
MINUTE = 60


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


def marks_in(value):
    if isinstance(value, dict):
        return [value["cache_control"]] * 1 if "cache_control" in value else marks_in(list(value.values()))
    return [mark for item in value for mark in marks_in(item)] if isinstance(value, list) else []


class Cache:
    """`bill` is in tokens at the input price."""

    def __init__(self):
        self.entries, self.bill = {}, 0

    def usage(self, body, now):
        blocks = [*body.get("tools", ())]
        for content in (body.get("system", []), *(message["content"] for message in body["messages"])):
            blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
        if "cache_control" in body:
            blocks[-1] = blocks[-1] | {"cache_control": body["cache_control"]}
        key, total, read, marks = body["model"], 0, 0, []
        for block in blocks:
            bare = unmarked(block)
            key = hash((key, json.dumps(bare)))
            total += sum(
                count_tokens(str(value)) for name, value in bare.items() if name not in ("type", "id", "tool_use_id")
            )
            if (entry := self.entries.get(key)) and entry[1] > now:
                read, self.entries[key] = total, (entry[0], now + entry[0])
            if "cache_control" in block:
                marks.append((key, total, 3600 if block["cache_control"].get("ttl") == "1h" else 300))
        lifetimes = [lifetime for *_, lifetime in marks]
        assert len(marks) <= 4 and lifetimes == sorted(lifetimes, reverse=True)
        cached = read = read if marks else 0
        written = dict.fromkeys(WRITE, 0)
        for key, upto, lifetime in marks:
            if upto > cached:
                written[lifetime], cached, self.entries[key] = (
                    written[lifetime] + upto - cached,
                    upto,
                    (lifetime, now + lifetime),
                )
        output = min(body["max_tokens"], 20)
        self.bill += READ * read + sum(WRITE[each] * written[each] for each in WRITE) + total - cached + OUTPUT * output
        return {
            "input_tokens": total - cached,
            "output_tokens": output,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": {"ephemeral_5m_input_tokens": written[300], "ephemeral_1h_input_tokens": written[3600]},
        }


class Provider:
    """Takes over a mock upstream. `direct` is billed as if each request had not come through the proxy."""

    def __init__(self, upstream):
        self.clock, self.proxied, self.direct = Clock(), Cache(), Cache()
        self.upstream, self.refreshes, self.stop_reason = upstream, [], "end_turn"
        upstream.handler = self.answer

    async def answer(self, request, body):
        body = json.loads(body)
        if body["max_tokens"] == 0:
            assert not body.get("stream")
            self.refreshes.append(self.clock.now)
        usage = self.proxied.usage(body | {"model": body.get("model", MODEL)}, self.clock.now)
        return web.json_response({"type": "message", "content": [], "stop_reason": self.stop_reason, "usage": usage})

    @property
    def saved(self):
        return self.direct.bill - self.proxied.bill

    async def pause(self, seconds, *proxies):
        until = self.clock.now + seconds
        while self.clock.now < until:
            self.clock.now = min(self.clock.now + 10, until)
            for proxy in proxies:
                await proxy.services.refresher.send_due()


class Session:
    """One conversation, whose test logs tersely shortens. `mark` is what it sends as Claude Code does, if anything."""

    def __init__(self, provider, mark=SHORT, task="Fix the tests.", headers=ANTHROPIC, **fields):
        self.provider, self.mark, self.task, self.headers, self.fields, self.steps = (
            provider,
            mark,
            task,
            headers,
            fields,
            [],
        )

    def body(self):
        body = messages_body(self.steps, **{"model": MODEL, "system": PROMPT, **self.fields})
        body["messages"][0]["content"] = [{"type": "text", "text": self.task}]
        if self.mark:
            body["messages"][-1]["content"][-1]["cache_control"] = self.mark
        return body

    async def ask(self, proxy, headers=None):
        """Return the usage."""
        reply = await proxy.post("/v1/messages", self.body(), self.headers | (headers or {}))
        assert reply.status == 200, await reply.text()
        self.provider.direct.usage(self.body(), self.provider.clock.now)
        self.provider.clock.now += 1
        await proxy.services.recorder.flush()
        return (await reply.json())["usage"]

    async def work(self, proxy, turns=3, headers=None):
        """Run tests for some turns, and end by waiting for the user. Return the first turn's usage."""
        usages = []
        for left in reversed(range(turns)):
            self.steps.append(suite(len(self.steps)))
            self.provider.stop_reason = "tool_use" if left else "end_turn"
            usages.append(await self.ask(proxy, headers))
        return usages[0]
