import gzip
import json
import tracemalloc
from compression import zstd

import brotli
import pytest

from support.replies import EVENTS, USAGE, WHOLE
from support.wire import each_protocol, stored_rows, streaming
from tersely.proxy.protocols import PROTOCOLS
from tersely.proxy.protocols.usage import Usage

EXPECTED = Usage(*USAGE.values())


def usage_of(chunks, encoding="", name="messages"):
    reader = next(each for each in PROTOCOLS if each.name == name).usage_reader({"Content-Encoding": encoding})
    for chunk in chunks:
        reader.feed(chunk)
    return reader.usage()


def bytewise(data):
    return [data[at : at + 1] for at in range(len(data))]


@each_protocol
def test_a_reply_may_be_split_at_any_byte(protocol):
    for reply in (WHOLE[protocol.name], b"".join(EVENTS[protocol.name])):
        assert {usage_of([reply[:at], reply[at:]], name=protocol.name) for at in range(len(reply))} == {EXPECTED}
        assert usage_of(bytewise(reply), name=protocol.name) == EXPECTED


@each_protocol
@pytest.mark.parametrize(
    ("name", "encode"), [("gzip", gzip.compress), ("br", brotli.compress), ("zstd", zstd.compress)]
)
def test_an_encoded_reply_is_read(protocol, name, encode):
    events = EVENTS[protocol.name]
    assert usage_of(bytewise(encode(b"".join(events))), name, protocol.name) == EXPECTED
    if name != "br":
        assert usage_of(map(encode, events), name, protocol.name) == EXPECTED  # a member for each event


@each_protocol
@pytest.mark.parametrize("zipped", [False, True])
async def test_a_two_megabyte_event_is_relayed_and_usage_still_read(proxy, upstream, protocol, zipped):
    first, *rest = EVENTS[protocol.name]
    reply = b"".join([first, f'data: {{"text": "{"🌍" * 500_000}"}}\n\n'.encode(), *rest])
    reply = gzip.compress(reply) if zipped else reply
    pieces = [reply[at : at + 50_001] for at in range(0, len(reply), 50_001)]
    upstream.handler = streaming(pieces, {"Content-Encoding": "gzip"} if zipped else {})
    async with proxy.client.post(protocol.path, json=protocol.body([]), auto_decompress=False) as relayed:
        assert await relayed.read() == reply
        assert relayed.headers.get("Content-Encoding") == ("gzip" if zipped else None)
    assert (await stored_rows(proxy))[0]["usage"] == USAGE


@pytest.mark.parametrize("encoding", ["", "gzip", "unknown"])
def test_an_endless_event_is_not_held(encoding):
    chunk = b'"usage":{"a":"' + b"x" * 65536
    chunk = gzip.compress(chunk, 0) if encoding else chunk
    tracemalloc.start()
    assert usage_of([chunk] * 2000, encoding) is None
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24 << 20


def test_what_a_model_says_of_usage_is_not_usage():
    reply, said = json.loads(WHOLE["messages"]), {"usage": {"prompt_tokens": 5, "completion_tokens": 5}}
    reply["content"][0]["text"], reply["content"][1]["input"] = json.dumps(said), said
    assert usage_of([json.dumps(reply).encode()]) == EXPECTED


def test_closing_zeros_do_not_erase_what_the_stream_began_with():
    end = b'data: {"usage": {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 34}}\n\n'
    assert usage_of([EVENTS["messages"][0], end]) == EXPECTED


def test_cache_writes_count_as_input():
    reply = b'{"usage": {"input_tokens": 3, "cache_creation_input_tokens": 70, "output_tokens": 1}}'
    assert usage_of([reply]) == Usage(73, 1, 0, 70)


@pytest.mark.parametrize(
    "usage", ["null", "{}", '{"prompt_tokens": -1}', '{"prompt_tokens": true}', '{"prompt_tokens": 1', '{"a":' * 800]
)
def test_nonsense_is_no_usage(usage):
    assert usage_of([b'{"usage": ' + usage.encode()], name="chat") is None


def test_a_long_usage_object_is_read_however_it_is_split():
    usage = {"attribution": [{"item": f"item_{n}", "tokens": n} for n in range(5000)], "input_tokens": 70}
    reply = b"data: " + json.dumps({"response": {"usage": usage}}).encode() + b"\n\n"
    for size in (1000, 65536, len(reply)):
        chunks = [reply[at : at + size] for at in range(0, len(reply), size)]
        assert usage_of(chunks, name="responses") == Usage(70, 0, 0, 0)


def test_a_compactions_tokens_are_billed_besides_and_writes_have_lifetimes():
    written = {"cache_creation_input_tokens": 30, "cache_creation": {"ephemeral_1h_input_tokens": 20}}
    message = {"input_tokens": 5, "output_tokens": 1, **written}
    iterations = [{"type": "compaction", "input_tokens": 900, "output_tokens": 70}, {"type": "message", **message}]
    usage = usage_of([json.dumps({"usage": message | {"iterations": iterations}}).encode()])
    assert (usage.input_tokens, usage.billed) == (35, Usage(935, 71, 0, 30, 20))
