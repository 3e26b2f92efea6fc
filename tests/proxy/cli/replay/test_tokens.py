import json
import subprocess
from itertools import pairwise

import pytest

from support.conversations import (
    chat_body,
    messages_body,
    numbered,
    read,
    responses_body,
    results_of,
    shell,
    source_file,
)
from support.replaying import STEPS, metered, turns
from support.servers import ANTHROPIC, TERSELY, clean_environment

# Reads are folded, and the output of a command goes stale.
LONG = STEPS + [
    step
    for n in range(20)
    for step in (
        read(f"m{n}.py", numbered(source_file(30, f"part{n}"))),
        shell(f"git log -{n}", source_file(110 + 300 * (n % 9 == 8), f"dump{n}")),
    )
]


def signed_body(steps):
    body = messages_body(steps)
    for n, message in enumerate(body["messages"][1::2]):
        message["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": f"signed-{n}"})
    return body


@pytest.mark.parametrize("mode", ["current", "aggressive"])
@pytest.mark.parametrize(
    ("route", "build"),
    [
        ("chat/completions", chat_body),
        ("responses", responses_body),
        ("messages", messages_body),
        ("messages", signed_body),
    ],
)
async def test_the_figures_are_what_the_upstream_receives(proxy, upstream, save, data_dir, route, build, mode):
    headers = (ANTHROPIC if route == "messages" else {}) | (
        {} if mode == "current" else {"x-tersely-compression": mode}
    )
    await proxy.configure(cacheConfig={"aging": False})
    bodies = turns(build, LONG)
    for body in bodies:
        assert (await proxy.post(f"/v1/{route}", body, headers)).status == 200

    command = [TERSELY, "replay", save("last.json", bodies[-1:]), "--json", "--mode", mode]
    report = json.loads(subprocess.check_output(command, env=clean_environment(data_dir)))

    received = metered([request.json for request in upstream.received], route)
    assert report["requests"] == len(upstream.received) == len(bodies)
    assert report["original"] == metered(bodies, route)
    assert {key: report["modes"][mode][key] for key in received} == received
    assert received["tokens"] < report["original"]["tokens"]
    histories = [results_of(request.json) for request in upstream.received]
    aged = any(later[: len(earlier)] != earlier for earlier, later in pairwise(histories))
    assert aged == (mode == "aggressive" and build is not signed_body)
