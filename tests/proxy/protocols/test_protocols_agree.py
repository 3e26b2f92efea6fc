import pytest

from support.conversations import (
    chat_body,
    messages_body,
    numbered,
    pytest_log,
    read,
    responses_body,
    results_of,
    shell,
    source_file,
)
from support.servers import ANTHROPIC

STEPS = [
    shell("pytest -v", pytest_log()),
    read("/app/calc.py", numbered(source_file())),
    shell(
        "python -m pytest -v tests", pytest_log(140), said="Sure! Let me just run the tests again in order to check."
    ),
    shell("sed -n 10,60p /app/calc.py", "".join(source_file().splitlines(keepends=True)[9:60])),
]


@pytest.mark.parametrize("trigger", [1, 4500, 32000])
async def test_one_conversation_in_three_protocols_yields_the_same_texts(proxy, upstream, trigger):
    await proxy.configure(autoTriggerTokens=trigger)
    replies = [
        await proxy.post("/v1/chat/completions", chat_body(STEPS)),
        await proxy.post("/v1/responses", responses_body(STEPS)),
        await proxy.post("/v1/messages", messages_body(STEPS), ANTHROPIC),
    ]
    chat, responses, messages = (results_of(received.json) for received in upstream.received)
    assert chat == responses == messages
    assert "as lines 11-59 in read of app/calc.py:1-60 above" in chat[3]
    assert ["PASSED" in chat[0], "PASSED" in chat[2]] == [trigger > 1, trigger > 4500]
    assert len({reply.headers["x-tersely-compression"] for reply in replies}) == 1
