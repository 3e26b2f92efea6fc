"""The official SDKs as clients."""

import json

import anthropic
import openai
import pytest

from support.conversations import results_of
from support.replies import ARGUMENTS, EVENTS, TEXT, USAGE, WHOLE
from support.servers import proxy_here
from support.wire import MESSAGES, READ, answering, each_protocol, open_stream, refusing_url, stored_rows, streaming


def sdk_of(protocol):
    return anthropic if protocol is MESSAGES else openai


def client_for(proxy, protocol):
    if protocol is MESSAGES:
        return anthropic.AsyncAnthropic(base_url=proxy.url, api_key="dummy", max_retries=0)
    return openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key="dummy", max_retries=0)


async def ask(proxy, protocol, streamed):
    """The text of the reply, and the arguments of its tool call."""
    body = protocol.body([READ], model="some-model")
    async with client_for(proxy, protocol) as client:
        api = client.chat.completions if protocol.name == "chat" else getattr(client, protocol.name)
        if streamed:
            final = {"chat": "completion", "responses": "response", "messages": "message"}[protocol.name]
            async with api.stream(**body) as stream:
                reply = await getattr(stream, f"get_final_{final}")()
        else:
            reply = await api.create(**body)
    if protocol.name == "chat":
        message = reply.choices[0].message
        return message.content, json.loads(message.tool_calls[0].function.arguments)
    if protocol.name == "responses":
        return reply.output_text, json.loads(reply.output[1].arguments)
    return reply.content[0].text, reply.content[1].input


@each_protocol
@pytest.mark.parametrize("streamed", [False, True])
async def test_text_tool_call_and_usage_come_through(proxy, upstream, protocol, streamed):
    upstream.handler = streaming(EVENTS[protocol.name]) if streamed else answering(body=WHOLE[protocol.name])
    assert await ask(proxy, protocol, streamed) == (TEXT, ARGUMENTS)
    sent = upstream.last
    assert sent.path == protocol.path
    assert bool(sent.json.get("stream")) == streamed
    assert "dummy" in (sent.headers.get("x-api-key") or sent.headers["Authorization"])
    assert 0 < len(results_of(sent.json)[0]) < len(READ.output)
    assert [row["usage"] for row in await stored_rows(proxy)] == [USAGE]


@each_protocol
async def test_a_rate_limit_reaches_a_streaming_client_whole_and_is_not_retried(proxy, upstream, protocol):
    said = b'{"type": "error", "error": {"type": "rate_limit_error", "message": "slow down"}}'
    headers = {"Content-Type": "application/json", "Retry-After": "7", "request-id": "id-1", "x-request-id": "id-1"}
    upstream.handler = answering(429, said, headers)
    with pytest.raises(sdk_of(protocol).RateLimitError) as caught:
        await ask(proxy, protocol, streamed=True)
    response = caught.value.response
    assert (response.content, response.headers["Retry-After"], caught.value.request_id) == (said, "7", "id-1")
    assert len(upstream.received) == 1


@each_protocol
async def test_an_unreachable_upstream_gives_502_in_the_apis_own_shape(data_dir, protocol):
    with refusing_url() as url:
        async with proxy_here(data_dir, f"{url}/v1") as proxy:
            with pytest.raises(sdk_of(protocol).InternalServerError) as caught:
                await ask(proxy, protocol, streamed=False)
    said = caught.value.response.json()
    assert caught.value.status_code == 502
    assert url.removeprefix("http://") in said["error"]["message"]
    assert said["error"]["type"] == "api_error"
    assert said.get("type") == ("error" if protocol is MESSAGES else None)


@each_protocol
async def test_a_cut_stream_raises_and_is_recorded_as_broken(proxy, upstream, protocol):
    async def cut(request, body):
        response = await open_stream(request)
        await response.write(b"".join(EVENTS[protocol.name][:4]))
        request.transport.close()
        return response

    upstream.handler = cut
    with pytest.raises(Exception, match=r"incomplete chunked read|Connection error"):
        await ask(proxy, protocol, streamed=True)
    assert "broke" in (await stored_rows(proxy))[0]["problem"]


async def test_count_tokens_counts_what_would_be_sent_and_is_not_billed(proxy, upstream):
    upstream.handler = answering(body=b'{"input_tokens": 4321}')
    as_user = [{"role": "user", "content": READ.output}]  # as Claude Code sizes a file
    body = MESSAGES.body([READ])
    async with client_for(proxy, MESSAGES) as client:
        counted = await client.messages.count_tokens(model="claude", messages=as_user, extra_query={"beta": "true"})
        assert (counted.input_tokens, upstream.last.json["messages"]) == (4321, as_user)
        assert upstream.last.path == "/v1/messages/count_tokens?beta=true"
        await client.messages.count_tokens(model="claude", messages=body["messages"])
    assert await stored_rows(proxy) == []
    await proxy.post(MESSAGES.path, body, MESSAGES.headers)
    assert results_of(upstream.received[1].json) == results_of(upstream.last.json) != [READ.output]
