"""Reads a script of Codex's code mode for the commands that it runs. What is not plain to see counts as unknown."""

import json
import re
from typing import NamedTuple

_LITERAL = re.compile(r"""("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`|//[^\n]*+)""", re.DOTALL)
_ESCAPE = re.compile(r'\\.|"', re.DOTALL)
_LONGEST = 1 << 18
# These see the script with each string replaced by § and its number.
_TOOL = re.compile(r"\btools\.(\w+)")
_COMMAND = re.compile(r"\bcmd ?: ?§(\d+) ?[,}]")
_PATCH = re.compile(r"\btools\.apply_patch\( ?(?:§\d+|\w+) ?\)")
_POLLED = re.compile(r"\bsession_id ?: ?(\d{1,18}) ?[,}]")
_TYPED = re.compile(r"\bchars ?: ?(?:§(\d+))?")
_LIST = re.compile(r"\[ ?(§\d+(?: ?, ?§\d+)*+)[ ,]*\]")
_GIVEN = re.compile(r"\btools\.exec_command\( ?\{(?:[^{}]{0,200}, ?| ?)cmd(?: ?: ?(\w+))? ?[,}]")
_LOOP = re.compile(r"\b(?:for|while|map|forEach|flatMap|function)\b|=>")
_REORDERS = re.compile(
    r"\b(?:if|try|switch|while|sort|toSorted|reverse|toReversed|filter|find|slice|splice|pop|at|unshift|race|any|then"
    r"|catch|async|continue|load)\b|[?]|&&|\|\||--|[\w)\]]\[|\bfor ?\([^;)]{0,80};"
    r"|\.(?:output|exit_code|session_id)\b|(?:^|[;{})]) ?await\b"  # a result that is not printed whole
)
_DECLARED = re.compile(r"\b(?:const|let|var) ?(\[[\w ,]*\]|\w+) ?= ?await\b")
_WORD = re.compile(r"\w+")


class Script(NamedTuple):
    commands: tuple[str, ...] = ()
    in_order: bool = False  # each command's result is printed once, in the order of `commands`
    patches: tuple[str, ...] = ()
    polls: str = ""
    only_tool: str = ""  # where it makes a single call


def read_script(source: str) -> Script:
    if len(source) > _LONGEST:
        return Script()
    code, strings = _without_strings(source)
    tools = _TOOL.findall(code)
    patches = tuple([text for text in strings if text and text.startswith("*** Begin Patch")])
    if tools == ["write_stdin"]:
        typed, polled = _TYPED.search(code), _POLLED.search(code)
        silent = not typed or (typed[1] and strings[int(typed[1])] == "")
        return Script(polls=polled[1] if polled and silent else "")
    runs = tools.count("exec_command")
    if not runs or runs + len(_PATCH.findall(code)) != len(tools):
        return Script(patches=patches, only_tool=tools[0] if len(tools) == 1 else "")
    places = _COMMAND.findall(code)
    if len(places) == runs:
        in_order = not _LOOP.search(code, 0, code.rindex("tools.exec_command"))
    else:
        places, in_order = _looped(code) if runs == 1 else [], True
    commands = [command for place in places if (command := strings[int(place)])]
    if len(commands) < len(places):
        return Script(patches=patches)
    return Script(tuple(commands), in_order and _prints_in_order(code), patches)


def _without_strings(source: str) -> tuple[str, list[str | None]]:
    pieces = _LITERAL.split(source.replace("§", "§ ") if "§" in _LITERAL.sub("", source) else source)
    literals = pieces[1::2]
    pieces[1::2] = [_stand_in(literal, place) for place, literal in enumerate(literals)]
    return " ".join("".join(pieces).split()), list(map(_value, literals))


def _stand_in(literal: str, place: int) -> str:
    if literal in ('"cmd"', '"session_id"', '"chars"'):
        return literal[1:-1]
    return "" if literal.startswith("//") else f"§{place}"


def _value(literal: str) -> str | None:
    """None for a template that computes its text, and for escapes that JSON lacks."""
    if literal[0] == "/" or (literal[0] == "`" and "${" in literal):
        return None
    as_json = {'"': '\\"', "\\'": "'", "\\`": "`", "\\$": "$"}
    try:
        return json.loads(
            f'"{_ESCAPE.sub(lambda found: as_json.get(found[0], found[0]), literal[1:-1])}"', strict=False
        )
    except ValueError:
        return None


def _looped(code: str) -> list[str]:
    """The one list of strings, if the one call takes its command from a loop."""
    lists, given = _LIST.findall(code), _GIVEN.search(code)
    if len(lists) != 1 or not given or code.count("[") - code.count("[]") != 1:
        return []
    name = given[1] or "cmd"
    loops = re.search(
        rf"\bfor ?\( ?(?:const|let) {name} of\b|\.map\( ?(?:async ?)?\(? ?{name}(?: ?, ?\w+)? ?\)? ?=>", code
    )
    return _WORD.findall(lists[0]) if loops else []


def _prints_in_order(code: str) -> bool:
    if _REORDERS.search(code):
        return False
    declared = [name for names in _DECLARED.findall(code) for name in _WORD.findall(names)]
    known = set(declared)
    used = [word for word in _WORD.findall(_DECLARED.sub("", code)) if word in known]
    mixed = bool(declared) and "text(await tools.exec" in code  # printed at once, so perhaps before an earlier one
    return used == declared and not mixed
