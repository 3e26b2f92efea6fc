import contextlib

import pytest

from support.conversations import shell
from support.servers import proxy_here
from support.wire import CHAT, MESSAGES, each_protocol, stored_rows

TOOLS = [{"name": "bash", "function": {"name": "bash"}}]
SESSION = {"x-session-id": "ses_1", "user-agent": "opencode/1.19.5"}


def steps(count, name="step"):
    return [shell(f"echo {name} {n}", f"{name} {n}\n") for n in range(count)]


async def id_of(proxy, protocol, history, headers=None, *, task=None, **fields):
    body = protocol.body(history, **fields)
    if task:
        (body.get("messages") or body["input"])[0]["content"] = task
    await proxy.post(protocol.path, body, protocol.headers | (headers or {}))
    return (await stored_rows(proxy))[-1]["conversation"]


async def family(proxy):
    return {
        row[0]: tuple(row[1:])
        for row in await proxy.services.database.fetch("SELECT id, parent, kind FROM conversations")
    }


@each_protocol
@pytest.mark.parametrize("headers", [{}, SESSION])
async def test_the_id_lasts_across_turns_workers_and_restarts(data_dir, upstream, store_env, protocol, headers):
    ids = set()
    for turns in (range(5), range(5, 9)):
        async with contextlib.AsyncExitStack() as stack:
            workers = [await stack.enter_async_context(proxy_here(data_dir, upstream.url, env=store_env)) for _ in "ab"]
            ids |= {await id_of(workers[n % 3 == 0], protocol, steps(n), headers) for n in turns}
    assert len(ids) == 1 and "" not in ids


async def test_it_outlasts_cleared_results_and_a_new_prompt(proxy):
    first = await id_of(proxy, MESSAGES, [], system="It is Monday.")
    cleared = [step._replace(output="[cleared]") for step in steps(4)]
    assert {
        await id_of(proxy, MESSAGES, history, system="It is Tuesday.") for history in (steps(1), steps(3), cleared)
    } == {first}


@each_protocol
async def test_a_fork_has_its_own_id_and_names_its_parent(proxy, protocol):
    (main,) = {await id_of(proxy, protocol, steps(n)) for n in range(4)}
    (fork,) = {await id_of(proxy, protocol, steps(2) + steps(n, "other")) for n in (1, 2, 3)}
    assert await id_of(proxy, protocol, steps(4)) == main
    assert await family(proxy) == {main: ("", "main"), fork: (main, "fork")}


async def test_other_first_words_another_key_or_a_second_start_are_other_conversations(proxy):
    ids = [await id_of(proxy, CHAT, steps(n)) for n in range(3)]
    again = [await id_of(proxy, CHAT, steps(n, "again")) for n in range(3)]
    others = [
        await id_of(proxy, CHAT, [], task="Else."),
        await id_of(proxy, CHAT, steps(2), {"Authorization": "Bearer b"}),
    ]
    assert (len({*ids}), len({*again}), len({*ids, *again, *others})) == (1, 1, 4)


async def test_one_session_with_a_sub_agent_side_requests_and_a_compaction(proxy, upstream):
    def ask(history, task, system, **fields):
        return id_of(
            proxy, MESSAGES, history, SESSION, task=task, system=f"{system}\nWorking directory: /a/shop\n", **fields
        )

    main = await ask([], "Fix it.", "You code.", tools=TOOLS)
    title = await ask([], "Fix it.", "You write titles.")
    (sub,) = {await ask(steps(n), "Find it.", "You search.", tools=TOOLS) for n in range(3)}
    assert await ask(steps(1), "Fix it.", "You code.", tools=TOOLS) == main
    suggestion = upstream.last.json
    suggestion["messages"].append({"role": "user", "content": "[SUGGESTION MODE: what next?]"})
    await proxy.post(MESSAGES.path, suggestion, MESSAGES.headers | SESSION)
    side = (await stored_rows(proxy))[-1]["conversation"]
    assert await ask(steps(2), "Fix it.", "You code.", tools=TOOLS) == main
    compacted = await ask([], "In short: half is done.", "You code.", tools=TOOLS)
    kinds = {title: "side", sub: "sub-agent", side: "side", compacted: "compacted"}
    assert await family(proxy) == {main: ("", "main")} | {name: (main, kind) for name, kind in kinds.items()}
    assert {(row["agent"], row["project"]) for row in await stored_rows(proxy)} == {("opencode", "shop")}
