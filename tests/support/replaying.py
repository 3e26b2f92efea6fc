"""Runs `tersely replay`, and builds the files that it reads."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from click.testing import CliRunner

from tersely.engines.model.tokens import count_tokens
from tersely.engines.tools.actions import argument_texts
from tersely.proxy.cli import main
from tersely.proxy.protocols import protocol_for

from .conversations import (
    numbered,
    pytest_log,
    read,
    shell,
    source_file,
)

STEPS = [
    read("app.py", numbered(source_file())),
    shell("pytest -v", pytest_log(), said="Now the tests."),
    shell("true", ""),
    shell("cat app.py", source_file()),
]
FRAMING = 4


def run(*arguments):
    with ThreadPoolExecutor() as thread:  # the command starts an event loop, and the test may be in one
        words = ["replay", *map(str, arguments)]
        return thread.submit(CliRunner().invoke, main, words, catch_exceptions=False).result()


def replay(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def turns(build, steps=STEPS):
    return [build(steps[:n]) for n in range(len(steps) + 1)]


def size_of(entry):
    texts = [text for call in entry.calls for text in argument_texts(call.arguments)] or [entry.text]
    return count_tokens("\n".join(texts)) + FRAMING


def metered(bodies, route):
    """Tokens, and those of them that a request shares with the start of the one before it."""
    protocol, sizes = protocol_for(f"/v1/{route}", {}), {}
    tokens, cached, previous = 0, 0, []
    for body in bodies:
        entries = [slot.entry for item in body[protocol.items_paths[0][0]] for slot in protocol.slots(item)]
        sizes |= {entry: size_of(entry) for entry in entries if entry not in sizes}
        shared = next((at for at, (a, b) in enumerate(zip(previous, entries)) if a != b), len(previous))
        tokens += sum(sizes[entry] for entry in entries)
        cached += sum(sizes[entry] for entry in entries[:shared])
        previous = entries
    return {"tokens": tokens, "cachedTokens": cached, "bill": round(0.1 * cached + 1.25 * (tokens - cached), 2)}


# Claude Code


def user(content):
    return {"role": "user", "content": content}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


def use(call):
    return {"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": f"{call}.py"}}


def result(call):
    return {"type": "tool_result", "tool_use_id": call, "content": numbered(source_file(name=call))}


def row(uuid, parent, message=None, **fields):
    if message and message["role"] == "assistant":
        message = {"id": f"msg_{uuid.partition('.')[0]}", "model": "claude-sonnet-4-5", **message}
    kind = {"type": message["role"], "message": message} if message else {"type": "system"}
    return {"parentUuid": parent, "isSidechain": False, "uuid": uuid, **kind, **fields}


THINKING = {"type": "thinking", "thinking": "Both files matter.", "signature": "c2lnbmVk"}
OPENING = [user("Fix it."), assistant(THINKING, text("Reading."), use("a"), use("b")), user([result("a"), result("b")])]
LOG = [
    {"type": "queue-operation", "operation": "enqueue"},
    row("ask", None, user("Fix it.")),
    row("one.1", "ask", assistant(THINKING)),
    row("one.2", "one.1", assistant(text("Reading."))),
    row("one.3", "one.2", assistant(use("a"))),
    row("one.4", "one.3", assistant(use("b"))),
    row("result-a", "one.3", user([result("a")]), toolUseResult={"file": {"content": "never sent"}}),
    row("result-b", "one.4", user([result("b")])),
    row("hook", "result-b", type="attachment"),
    row("two", "hook", assistant(text("Done."))),
]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def claude_log(name, exchanges, model="claude-opus-5-6"):
    """From the time, the messages and the usage of each request. A reply is what the next request holds of it."""
    rows, held = [], 0
    for number, (at, messages, usage) in enumerate(exchanges):
        following = exchanges[number + 1][1] if number + 1 < len(exchanges) else []
        reply = following[len(messages)] if len(following) > len(messages) else assistant(text("Done."))
        for message in (*messages[held:], reply | {"id": f"msg_{name}_{number:020}", "model": model, "usage": usage}):
            parent = rows[-1]["uuid"] if rows else None
            rows.append(row(f"{name}-{len(rows)}", parent, message, timestamp=iso(at)))
        held = len(messages) + 1
    return rows


def usage_of(invoice):
    """Input, output, cache reads and cache writes."""
    return list(invoice["usage"].values())
