"""However a body is spelt, only the texts that were rewritten change."""

import json
import tracemalloc
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.conversations import results_of
from support.wire import CHAT, PLAN, READ, RESPONSES, each_protocol
from tersely.engines.model.record import Rewrite
from tersely.proxy.protocols import protocol_for
from tersely.proxy.protocols.reader import BodyReader

HOLE = "@result@"
ODD_VALUES = [
    *("123456789012345678901234567890", "9" * 5000, "-0.0", "1E+400", "0.10", "null", "[]", "{ }"),
    *(r'"\ud83d"', r'"\u00e9\/"', '"日本語"', r'"\"}],\\"', '{"content":"x","messages":[{"output":1}]}'),
]


def spelt(value, random):
    """JSON with odd spacing, key order and escapes, unknown fields, and keys that stand twice."""

    def spaced(text):
        return random.choice(["", "", " ", "\r\n\t"]) + text + random.choice(["", "", "  ", "\n"])

    if isinstance(value, list):
        return "[" + spaced(",".join(spaced(spelt(item, random)) for item in value)) + "]"
    if not isinstance(value, dict):
        return json.dumps(value)
    pairs = [(key, spelt(item, random)) for key, item in value.items()]
    pairs += [(random.choice(["x-new", "é", ""]), random.choice(ODD_VALUES)) for _ in range(random.randrange(3))]
    random.shuffle(pairs)
    twice = [key for key in value if key not in ("messages", "input") and random.random() < 0.3]
    pairs = [(key, random.choice(ODD_VALUES)) for key in twice] + pairs
    keys = [f'"\\u{ord(key[0]):04x}{key[1:]}"' if key and random.random() < 0.2 else f'"{key}"' for key, _ in pairs]
    return "{" + ",".join(f"{spaced(key)}:{spaced(item)}" for key, (_, item) in zip(keys, pairs)) + "}"


def template(protocol, random, count):
    hole = random.choice([HOLE, [{"type": "input_text" if protocol is RESPONSES else "text", "text": HOLE}]])
    return spelt(protocol.body([READ._replace(output=hole)] * count), random).split(f'"{HOLE}"')


def filled(around, texts, ensure_ascii=True):
    return "".join(a + json.dumps(t, ensure_ascii=ensure_ascii) for a, t in zip(around, texts)) + around[-1]


def texts_between(around, body):
    """The values in the holes, once every other byte was found in its place."""
    texts = []
    for piece in around[:-1]:
        assert body.startswith(piece)
        text, end = json.JSONDecoder().raw_decode(body, len(piece))
        texts.append(text)
        body = body[end:]
    assert body == around[-1]
    return texts


@pytest.fixture(scope="module")
def reader():
    return BodyReader(1 << 16)  # shared and small, so that it both remembers and forgets


@each_protocol
@given(
    random=st.randoms(use_true_random=True),
    texts=st.lists(st.text(st.characters(codec="utf-8") | st.just("\udc80"), min_size=1), min_size=1, max_size=3),
)
def test_new_texts_and_a_new_model_are_written_in_place(reader, protocol, random, texts):
    around = template(protocol, random, len(texts))
    body = filled(around, [f"old é {n}" for n in range(len(texts))], random.random() < 0.5).encode()
    document = reader.read(body, protocol_for(protocol.path, {}))
    results = [at for at, entry in enumerate(document.entries) if entry.role == "tool"]
    written = document.written({at: Rewrite(text) for at, text in zip(results, texts, strict=True)})
    assert texts_between(around, written.decode()) == texts
    _, edits = protocol_for(protocol.path, {}).with_model(document, protocol.path, "other")
    assert document.written({}, edits) == body.replace(f'"{document.frame["model"]}"'.encode(), b'"other"')


@each_protocol
@given(random=st.randoms(use_true_random=True), odd=st.sampled_from(["", "\ud83d", "日本語", "\\u0041"]))
async def test_the_upstream_gets_every_other_byte(proxy, upstream, protocol, random, odd):
    await proxy.configure(cacheConfig={"marks": False})
    around, output = template(protocol, random, 1), READ.output.replace("step=59", odd)
    body = filled(around, [output]).encode()
    await proxy.post(protocol.path, body, protocol.headers)
    (sent,) = texts_between(around, upstream.last.body.decode())
    assert len(sent) < len(output)
    assert f"(value, {odd})" in sent


@each_protocol
async def test_off_and_unchanged_requests_go_out_byte_for_byte(proxy, upstream, protocol):
    for steps, headers in (([READ._replace(output="ok é")], {}), ([READ], {PLAN: "off"})):
        body = json.dumps(protocol.body(steps), indent=3).encode() + b"\r\n"
        await proxy.post(protocol.path, body, protocol.headers | headers)
        assert upstream.last.body == body
    for settings in ({"defaultMode": "off"}, {"defaultMode": "lite", "enabled": False}):
        await proxy.configure(**settings)
        await proxy.post(protocol.path, body, protocol.headers)
        assert upstream.last.body == body


def test_a_history_that_is_edited_in_any_way_reads_as_it_would_afresh(reader):
    random, protocol = Random(1), protocol_for(CHAT.path, {})
    histories = [[]]
    for number in range(600):
        messages, new = (
            random.choice(histories[-4:]),
            {"role": "user", "content": "é" * (number % 7) + f"{number % 40}"},
        )
        start = random.choice([len(messages), random.randint(0, len(messages))])
        histories.append([*messages[:start], *[new] * random.randint(1, 2), *messages[start + random.randrange(3) :]])
        body = json.dumps({"model": "m" * random.randint(1, 2), "messages": histories[-1]}).encode()
        document = reader.read(body, protocol)
        assert [entry.text for entry in document.entries] == [message["content"] for message in histories[-1]]
        written = document.written({at: Rewrite(str(at)) for at in range(len(document.entries))})
        assert [message["content"] for message in json.loads(written)["messages"]] == [
            str(at) for at in range(len(histories[-1]))
        ]


def test_the_reader_keeps_a_small_multiple_of_what_it_read():
    body, reader = json.dumps(CHAT.body([READ] * 100)).encode(), BodyReader(1 << 30)
    tracemalloc.start()
    document = reader.read(body, protocol_for(CHAT.path, {}))
    document.written({at: Rewrite(entry.text) for at, entry in enumerate(document.entries) if entry.text})
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 6 * len(body)


GOOD = json.dumps(CHAT.body([READ])).encode()
NOT_UNDERSTOOD = {
    "empty": b"",
    "no JSON": b"hello",
    "a list": b"[" + GOOD + b"]",
    "an empty object": b"{}",
    "cut": GOOD[:-1],
    "two documents": GOOD + GOOD,
    "not UTF-8": GOOD.replace(b"Fix", b"\xff"),
    "UTF-16": GOOD.decode().encode("utf-16"),
    "an item that is no object": GOOD.replace(b'"messages": [', b'"messages": [1, '),
    "a bracket for a comma": GOOD.replace(b'}, {"role": "tool"', b'} [{"role": "tool"'),
    "a stray bracket": GOOD[:-2] + b"[]}",
    "a trailing comma": GOOD[:-2] + b",]}",
    "two conversations": GOOD[:-1] + b', "messages": [{"role": "user", "content": "hi"}]}',
}


async def test_a_body_that_is_not_understood_goes_out_untouched(proxy, upstream):
    for name, body in NOT_UNDERSTOOD.items():
        reply = await proxy.post(CHAT.path, body)
        assert (reply.status, upstream.last.body == body) == (200, True), name


async def test_a_lone_surrogate_in_a_shell_action_does_not_turn_compression_off(proxy, upstream):
    body = RESPONSES.body([READ])
    body["input"].append({"type": "local_shell_call", "call_id": "x", "action": {"command": ["echo", "\ud83d"]}})
    await proxy.post(RESPONSES.path, body)
    assert len(results_of(upstream.last.json)[0]) < len(READ.output)
