"""Parses a shell line into pipelines of simple commands, with wrappers such as `sudo` and `uv run` taken off."""

import re
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_LONGEST_SCRIPT = 1 << 18
_DEEPEST = 100
_PLAIN = re.compile(r"[\w./@%+,:=* -]+")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PATH = re.compile(r"(?!-|s/|\.\w+$)(?=.*[A-Za-z])(?=.*[./]\w)[\w@~$./+:-]{1,300}")
_PYTHON = re.compile(r"python[\d.]*|py|pypy3?")
_SHELLS = frozenset({"bash", "sh", "zsh", "dash"})
_GROUPS = frozenset({"subshell", "compound_statement", "for_statement", "c_style_for_statement", "while_statement"})
_GROUPS |= {"if_statement", "case_statement"}
_PRINT_NOTHING = frozenset({"variable_assignment", "variable_assignments", "declaration_command", "test_command"})
_PRINT_NOTHING |= {"unset_command", "comment", "command_substitution", "heredoc_body"}

# Each wrapper, with those of its options that take a value.
_WRAPPERS: dict[tuple[str, ...], str] = {
    ("sudo",): "-u -g -C",
    ("env",): "-u -C",
    ("time",): "-f -o",
    ("timeout",): "-k -s --signal --kill-after",
    ("nice",): "-n",
    ("nohup",): "",
    ("stdbuf",): "",
    ("command",): "",
    ("exec",): "",
    ("xvfb-run",): "-s -n",
    ("npx",): "-p --package",
    ("bunx",): "-p --package",
    ("uvx",): "--from --with -p --python",
    ("npm", "exec"): "-w --workspace",
    ("pnpm", "exec"): "",
    ("pnpm", "dlx"): "",
    ("yarn", "exec"): "",
    ("yarn", "dlx"): "",
    ("bun", "x"): "",
    ("uv", "run"): "--with --extra --group --project --directory --package -p --python --env-file",
    ("poetry", "run"): "",
    ("pipenv", "run"): "",
    ("pdm", "run"): "",
    ("pipx", "run"): "--spec",
    ("conda", "run"): "-n --name -p --prefix",
    ("bundle", "exec"): "",
    ("mise", "exec"): "",
}
# Options that come before a program's subcommand and take a value.
_LEADING_OPTIONS = {
    "git": ("-C", "-c", "--git-dir", "--work-tree"),
    "pnpm": ("--filter", "-F", "-C", "--dir"),
    "npm": ("--prefix", "-w", "--workspace"),
    "yarn": ("--cwd",),
    "bun": ("--filter", "--cwd"),
}


class Unparsed(ValueError):
    """The line is not shell that we can follow."""


@dataclass(slots=True)
class Simple:
    words: list[str]  # the program's bare name, then its arguments without quotes
    written: str
    to_file: str = ""  # where its standard output is redirected
    appends: bool = False
    from_file: str = ""


Piped = list[Simple]
# Pipelines that are finished, and those to whose end a following pipe or redirect applies.
_Flow = tuple[list[Piped], list[Piped]]


def parse(script: str, depth: int = 0) -> list[Piped]:
    if len(script) > _LONGEST_SCRIPT:
        raise Unparsed
    if _PLAIN.fullmatch(script):
        finished, last = _simple(script.split(), script, depth)
    else:
        root = Parser(_BASH).parse(script.encode(errors="replace")).root_node
        if root.has_error:
            raise Unparsed
        finished, last = _walk(root, depth)
    return finished + last


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _word(node: Node) -> str:
    text = _text(node)
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1] if text[0] == "'" else text[1:-1].replace('\\"', '"')
    return text


def _walk(node: Node, depth: int) -> _Flow:
    kind = node.type
    if depth > _DEEPEST:
        raise Unparsed
    if kind == "command":
        name = node.child_by_field_name("name")
        words = [_word(word) for word in (name, *node.children_by_field_name("argument")) if word]
        return _simple(words, _text(node), depth)
    if kind in _PRINT_NOTHING:
        return [], []
    if kind == "redirected_statement":
        return _redirected(node, depth + 1)
    finished: list[Piped] = []
    last: list[Piped] = []
    for child in node.named_children:
        done, open_ends = _walk(child, depth + 1)
        if kind == "pipeline" and last:
            last = _piped(last, done + open_ends)
        elif done or open_ends:
            finished += last + done
            last = open_ends
    return ([], finished + last) if kind in _GROUPS else (finished, last)


def _piped(left: list[Piped], right: list[Piped]) -> list[Piped]:
    if len(left) * len(right) > _DEEPEST or len(left[0]) > _DEEPEST:
        raise Unparsed
    return [before + after for before in left for after in right] or left


def _redirected(node: Node, depth: int) -> _Flow:
    body = node.child_by_field_name("body")
    finished, last = _walk(body, depth) if body else ([], [])
    pending = node.children_by_field_name("redirect")
    while pending:
        redirect = pending.pop(0)
        if redirect.type == "file_redirect":
            _redirect(redirect, last)
        elif redirect.type == "heredoc_redirect":  # what follows `<<EOF` on its line hangs below it
            pending[:0] = [child for child in redirect.named_children if child.type != "heredoc_body"]
        else:
            done, open_ends = _walk(redirect, depth)
            if redirect.type == "pipeline" and last and not _text(redirect)[:1].isalnum():
                last = _piped(last, done + open_ends)
            elif done or open_ends:
                finished, last = finished + last + done, open_ends
    return finished, last


def _redirect(redirect: Node, pipelines: list[Piped]) -> None:
    destination = redirect.child_by_field_name("destination")
    if destination is None or destination.type == "number":
        return
    written, path = _text(redirect), _word(destination)
    for pipeline in pipelines:
        if written.startswith((">", "1>", "&>")) and path not in ("/dev/stdout", "/dev/stderr"):
            pipeline[-1].to_file, pipeline[-1].appends = path, ">>" in written
        elif written.startswith("<"):
            pipeline[-1].from_file = path


def _simple(words: list[str], written: str, depth: int) -> _Flow:
    words = unwrapped(words)
    if len(words) > 2 and words[0] in _SHELLS and words[1][:1] == "-" and words[1].endswith("c"):
        return [], parse(words[2], depth + _DEEPEST // 5)
    return [], [[Simple(words, written)]] if words else []


def unwrapped(words: list[str]) -> list[str]:
    for _ in range(_DEEPEST):
        if not words:
            break
        if _ASSIGNMENT.match(words[0]):
            words = words[1:]
            continue
        program = words[0].rpartition("/")[2].removesuffix(".exe")
        rest = after_options(words[1:], _LEADING_OPTIONS[program]) if program in _LEADING_OPTIONS else words[1:]
        if (program,) in _WRAPPERS and rest[:1] != ["-v"]:
            inner = after_options(rest, tuple(_WRAPPERS[program,].split()))[program == "timeout" :]
        elif rest and (program, rest[0]) in _WRAPPERS:
            inner = after_options(rest[1:], tuple(_WRAPPERS[program, rest[0]].split()))
        elif "-m" in rest[:3] and _PYTHON.fullmatch(program):
            inner = rest[rest.index("-m") + 1 :]
        else:
            inner = []
        if not inner:
            return [program.partition("@")[0] or program, *rest]
        words = inner
    return words


def after_options(words: list[str], taking_values: tuple[str, ...]) -> list[str]:
    position = 0
    while position < len(words) and words[position].startswith("-"):
        position += 2 if words[position] in taking_values else 1
    return words[position:]


def paths(simple: Simple) -> list[str]:
    """The arguments that look like files."""
    words = [*simple.words[1:], simple.from_file]
    return [word for word in words if _PATH.fullmatch(word)]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
