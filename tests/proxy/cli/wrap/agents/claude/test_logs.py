import json

import pytest

from tersely.proxy.cli.wrap.agents.claude.logs import Change, Unrecognised, bring_into_line

THINKING = {"type": "thinking", "thinking": "", "signature": "s"}
REMINDER = "\n\n<system-reminder>\nLook.\n</system-reminder>"


def reply(block, id="m"):
    return {"type": "assistant", "message": {"id": id, "content": [block]}}


def result(call, content):
    return {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": call, "content": content}]}}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "session.jsonl"


def align(log, rows, *changes):
    if rows:
        log.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    bring_into_line(log, {each.call: [other for other in changes if other.call == each.call] for each in changes})
    return [json.loads(line) for line in log.read_text().split("\n") if line]


def with_original(row, original):
    return row | {"terselyOriginal": original["message"]}


@pytest.mark.parametrize(
    ("logged", "original", "sent", "expected"),
    [
        ("long \ud83d é\u2028", "long \ud83d é\u2028", "\ud83d é\u2028", "\ud83d é\u2028"),
        ([text("a"), {"type": "image"}, text("long")], "long", "short", [text("a"), {"type": "image"}, text("short")]),
        ("long\n", "long" + REMINDER, "short" + REMINDER, "short"),
    ],
)
def test_a_signed_result_is_replaced_once_and_its_original_kept(log, logged, original, sent, expected):
    rows, change = [result("1", logged), reply(THINKING)], Change("1", "tool", original, sent)
    assert (
        align(log, rows, change) == align(log, [], change) == [with_original(result("1", expected), rows[0]), rows[1]]
    )


def test_words_are_known_by_the_call_beside_them(log):
    rows = []
    for call in "12":
        rows += [reply(text("Let me look."), call), reply({"type": "tool_use", "id": call}, call), result(call, "x")]
    rows.append(reply(THINKING))
    expected = [*rows[:3], with_original(reply(text("Look."), "2"), rows[3]), *rows[4:]]
    assert align(log, rows, Change("2", "assistant", "Let me look.", "Look.")) == expected


def test_what_no_signature_follows_stays(log):
    rows = [reply(THINKING), result("1", "long")]
    assert align(log, rows, Change("1", "tool", "long", "short")) == rows


def test_other_lines_the_mode_and_the_time_stay(log):
    others = b'{ "type" : "new" }\r\n\xff\n[1]\n' + json.dumps(reply(THINKING)).encode() + b'\n{"type":"us'
    log.write_bytes(json.dumps(result("1", "long")).encode() + b"\n" + others)
    before = log.stat()
    bring_into_line(log, {"1": [Change("1", "tool", "long", "short")]})
    first, rest = log.read_bytes().split(b"\n", 1)
    assert (b"short" in first, rest) == (True, others)
    assert (log.stat().st_mode, log.stat().st_mtime_ns) == (before.st_mode, before.st_mtime_ns)


@pytest.mark.parametrize(
    ("logged", "change"),
    [
        ("other", Change("2", "tool", "long", "short")),
        ({"text": "long"}, Change("2", "tool", "long", "short")),
        ([text("long"), text("long")], Change("2", "tool", "long", "as above")),
        ("long", Change("2", "tool", "long" + REMINDER, "short\n" + REMINDER)),
        ("long", Change("2", "user", "Please look.", "Look.")),
    ],
)
def test_one_text_that_cannot_be_placed_leaves_the_whole_log_alone(log, logged, change):
    rows = [result("1", "long"), result("2", logged), reply(THINKING)]
    with pytest.raises(Unrecognised):
        align(log, rows, Change("1", "tool", "long", "short"), change)
    assert align(log, []) == rows
