import json

import pytest

from support.conversations import Step, numbered, read, shell
from support.rtk import sent
from support.unfold import SPARSE
from tersely.engines.model.conversation import Call, Entry
from tersely.engines.pipeline.library import library_policy
from tersely.engines.pipeline.runner import Pipeline

LITE = {"autoTriggerTokens": 0}
LINES = [f"def step_{n}(value):" if n == 25 else "" if n == 24 else f"    value += {n}" for n in range(7, 67)]
SOURCE = "\n".join(LINES) + "\n"
TABBED = SOURCE.replace("    ", "\t")
KEPT = (7, 10, 20, 25, 30, 40, 50, 60, 66)


def sparse(text, separator):
    return "\n".join(f"{n}{separator}{line}" if n in KEPT else line for n, line in enumerate(text.splitlines(), 7))


def numbers_all(text):
    return all(line.lstrip().startswith(str(n)) for n, line in enumerate(text.splitlines(), 7))


@pytest.mark.parametrize("text, separator, kept", [(SOURCE, "\t", "\t"), (SOURCE, "→", "\t"), (TABBED, "→", "→")])
def test_every_tenth_line_each_declaration_and_both_ends_keep_their_number(text, separator, kept):
    assert sent([read("a.py", numbered(text, 7, separator))], LITE) == [f"{SPARSE}\n{sparse(text, kept)}\n"]


def test_opencodes_header_and_footer_stay():
    head, foot = "<path>a.py</path>\n<type>file</type>\n<content>\n", "\n\n(End of file - total 66 lines)\n</content>"
    whole = "\n".join(f"{n}: {line}" for n, line in enumerate(LINES, 7))
    step = Step("read", {"filePath": "a.py", "offset": 7}, head + whole + foot)
    assert sent([step], LITE) == [f"{head}{SPARSE}\n{sparse(SOURCE, ': ')}{foot}"]


@pytest.mark.parametrize(
    "steps",
    [
        [shell("cat -n a.py", numbered(SOURCE, 7))],
        [read("a.go", numbered(TABBED, 7))],
        [read("a.tsv", numbered(SOURCE.replace("    value += 33", "33\tvalue"), 7))],
        [Step("read", {"path": "ranks.tsv"}, numbered(SOURCE, 7))],
        [Step("str_replace_editor", {"command": "view", "path": "a.py"}, numbered(SOURCE, 7))],
        [Step("edit", {"path": "b.py", "start_line": 1, "new_text": "x"}, "Done."), read("a.py", numbered(SOURCE, 7))],
        [Step("Edit", {"file_path": "a.py"}, "Error: not found"), read("a.py", numbered(SOURCE, 7))],
    ],
    ids=["asked for", "tabs", "a lookalike", "the file's own", "another agent", "edits by line", "a refused edit"],
)
def test_every_line_keeps_its_number(steps):
    assert numbers_all(sent(steps, LITE)[-1])


@pytest.mark.parametrize(
    "off", [{"foldConfig": {"gutters": False}}, {"rtkConfig": {"disabledFilters": ["read-gutter"]}}]
)
def test_it_can_be_switched_off(off):
    assert numbers_all(sent([read("a.py", numbered(SOURCE, 7))], off)[0])


@pytest.mark.parametrize("argument, thins", [("old_string", True), ("start_line", False)])
def test_an_agent_that_has_a_tool_to_edit_by_line_keeps_all_numbers_from_its_first_read(argument, thins):
    tools = [{"function": {"name": "edit_file", "parameters": {"properties": {"path": {}, argument: {}}}}}]
    call = Call("c", "Read", '{"file_path": "a.py"}')
    entries = [
        Entry("tools", json.dumps(tools)),
        Entry("assistant", calls=(call,)),
        Entry("tool", numbered(SOURCE, 7), "c"),
    ]
    assert Pipeline().run(entries, library_policy(None, None)).text(2).startswith(SPARSE) == thins
