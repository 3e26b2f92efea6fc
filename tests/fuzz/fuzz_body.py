"""The body reader takes only valid JSON and agrees with a plain parser; the writer changes only texts.

With atheris and tersely installed: python tests/fuzz/fuzz_body.py -max_total_time=90
"""

import json
import sys

import atheris

with atheris.instrument_imports(include=["tersely.proxy.protocols"]):
    from tersely.engines.model.record import Rewrite
    from tersely.proxy.protocols import PROTOCOLS
    from tersely.proxy.protocols.reader import BodyReader

WORDS = [
    b'{"role":"tool","content":"a"}',
    b'{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"b"}]}]}',
    b'{"type":"function_call_output","output":"\xc3\xa9"}',
    *(b'{"type":"local_shell_call","action":', b'{"role":"assistant","tool_calls":[{"function":', b'{"content":"c",'),
    *(b'"content":', b'"output":', b'"text":', b'"type":', b'"model":', b'"messages":', b'"input":', b'"system":'),
    *(b'"text"', b'"tool_use"', b'"thinking"', b'"\\ud800"', b'"d"', b"[]", b"{}", b"]}", b"1e999", b","),
]
READER = BodyReader(1 << 14)


def parsed(body):
    def number(digits):
        return float(digits) and (digits,)  # as it is spelt, and as true or false as it was

    return json.loads(body, parse_int=number, parse_float=number, parse_constant=number)


def spelt(data):
    return b"".join(WORDS[byte % len(WORDS)] if byte > 135 else bytes([byte]) for byte in data)


def check_one(body, protocol):
    if (document := READER.read(body, protocol)) is None:
        return
    expected = parsed(body)
    items = expected.get(protocol.items_paths[0][0])
    slots = [(item, slot) for item in items for slot in protocol.slots(item)] if document.items else []
    changed = {}
    for position, (holder, slot) in enumerate(slots, len(document.entries) - len(slots)):
        if text := document.entries[position].text:
            assert text == slot.entry.text
            changed[position] = Rewrite(f'{text}"\udc00\n')
            for step in slot.path[:-1]:
                holder = holder[step]
            holder[slot.path[-1]] = changed[position].text
    written = document.written(changed, protocol.with_model(document, "", "new")[1])
    if "model" in expected:
        expected["model"] = "new"
    assert json.dumps(parsed(written)) == json.dumps(expected)


def check(data):
    for protocol in PROTOCOLS[-3:]:
        inside = b'{"%s":[%s],"model":"m"}' % (protocol.items_paths[0][0].encode(), spelt(data))
        for body in (spelt(data), inside):
            check_one(body, protocol)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
