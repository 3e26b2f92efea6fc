"""What a tool call does, whichever agent made it. A tool that we do not know is assumed to show source."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import orjson

from .commands import Command, understand

ToolKind = Literal["shell", "read", "edit", "search", "listing", "prose", "instructions", "unknown"]

_NAMES: dict[ToolKind, str] = {
    "read": "read readfile view viewfile open openfile cat readmanyfiles notebookread readtextfile",
    "edit": "edit editfile multiedit write writefile writetofile createfile applypatch patch replace replaceinfile "
    "strreplace searchreplace applydiff notebookedit insert create",
    "search": "grep grepsearch grepfiles searchfiles searchfilecontent rg ripgrep",
    "listing": "glob ls listdir listdirectory listfiles find findfiles filesearch",
    "prose": "task agent webfetch websearch",
    "instructions": "skill activateskill enterplanmode exitplanmode askuserquestion",
}
_KINDS: dict[str, ToolKind] = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_SHELL_NAME = re.compile(r"bash|shell|terminal|exec|command|cmd")
_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "target_file", "filename", "file", "notebook_path")
_NEW_TEXT_KEYS = ("new_string", "newString", "new_str", "newText", "new_text", "content", "file_text")
_LOG_FILES = (".log", ".out", ".output")
_SAVED_OUTPUT = (*_LOG_FILES, ".txt", ".err")
_PATCHED_FILE = re.compile(r"\n(?:\*\*\* (?:Update|Add) File: |\+\+\+ b/)([^\n]+)")
_SCRIPTED_COMMAND = re.compile(r"""\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*"|'[^'\\]*'|`[^`\\$]*`)(?=\s*[,}])""")
_FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_SHELL_FENCES = ("bash", "sh", "shell", "mswea_bash_command")
_FILE = re.compile(r"(?:file://)?[\w@~./\\-]{1,300}\.[A-Za-z]\w{0,9}")
_LINE_ARGUMENT = re.compile(r"line(?!s?_?(?:break|end))", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Action:
    tool: str
    kind: ToolKind
    identity: str  # equal for calls that ask for the same thing
    script: str = ""
    command: Command | None = None  # None where a shell's command is not known
    files_read: tuple[str, ...] = ()
    files_written: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()  # the string arguments, as the model wrote them
    new_texts: tuple[str, ...] = ()  # those that an edit puts into a file
    subject: str = ""  # a search's pattern
    polls: str = ""  # the id of the running process whose output it collects
    edits_by_line: bool = False
    replaces_file: bool = False
    first_line: int = 0  # where a read tool began

    @property
    def shows_source(self) -> bool:
        """Whether its result may hold lines of a file or a diff, which keep their bytes."""
        return self.command.origin.protected if self.command else self.kind in ("read", "edit")

    @property
    def reads_only_logs(self) -> bool:
        return bool(self.files_read) and all(path.endswith(_LOG_FILES) for path in self.files_read)

    @property
    def may_read_a_run(self) -> bool:
        """Whether a file that it reads may be a command's saved output."""
        return any(path.endswith(_SAVED_OUTPUT) or path in self.files_written for path in self.files_read)

    def only(self, *kinds: str) -> bool:
        """Whether it does nothing but these."""
        return bool(self.command.kinds) and self.command.kinds <= set(kinds) if self.command else self.kind in kinds

    def does(self, kind: str) -> bool:
        return kind in self.command.kinds if self.command else self.kind == kind


ABSENT = Action("", "unknown", "")


def unsure_action(tool: str) -> Action:
    """One of several calls, of which any may have read a file."""
    return Action(tool, "read", "")


def shell_action(script: str, tool: str = "bash", texts: tuple[str, ...] | None = None) -> Action:
    if not script.strip():
        return Action(tool, "shell", "")
    command = understand(script)
    written = command.files_written + tuple(_PATCHED_FILE.findall(script))
    return Action(tool, "shell", script, script, command, command.files_read, written, texts or (script,))


def fenced_action(assistant_text: str) -> Action | None:
    """The command of an agent that has no tool calls and writes a code fence instead."""
    if not 0 < assistant_text.count("```") < 200:
        return None
    fences = _FENCE.findall(assistant_text)
    scripts = [code for language, code in fences if language in _SHELL_FENCES]
    scripts = scripts or [code for language, code in fences if not language]
    # Of several, we cannot tell which one ran.
    return shell_action(scripts[0]) if len(scripts) == 1 else unsure_action("bash")


def argument_texts(written: str) -> Iterator[str]:
    return _strings(_parsed(written))


def action_of(tool: str, written: str) -> Action:
    arguments = _parsed(written)
    texts = tuple(_strings(arguments))
    name = re.sub(r"[^a-z]", "", tool.lower())
    fields: dict[str, Any] = arguments if isinstance(arguments, dict) else {}
    path = next((value for key in _PATH_KEYS if isinstance(value := fields.get(key), str)), "")
    script = fields.get("command", fields.get("cmd"))
    if isinstance(script, list) and all(isinstance(word, str) for word in script):
        script = shlex.join(script)
    if isinstance(script, str) and not path and _SHELL_NAME.search(name):
        return shell_action(script, tool, texts)
    if name == "exec" and (scripted := _scripted("\n".join(texts), tool)):
        return scripted

    if name not in _KINDS:
        path = path or next((text for text in texts if _FILE.fullmatch(text)), "")
    kind = _KINDS.get(name, "read" if path else "unknown")
    if "edit" in name and path and isinstance(script, str):  # one editor tool with subcommands
        kind = "read" if script == "view" else "edit"
    identity = f"{tool} {written}"
    if name == "writestdin":
        typed = str(fields.get("chars") or "")  # more than a key or two is a command for the shell that runs there
        action = shell_action(typed if len(typed.strip()) > 3 else "", tool)
        return replace(action, identity=identity, texts=texts, polls=str(fields.get("session_id")))
    if kind == "edit":
        paths = (path,) if path else tuple(found for text in texts for found in _PATCHED_FILE.findall(text))
        by_line = any(_LINE_ARGUMENT.search(key) for key in fields)
        edits = fields["edits"] if isinstance(fields.get("edits"), list) else [fields]
        new = (edit.get(key) for edit in edits if isinstance(edit, dict) for key in _NEW_TEXT_KEYS)
        new_texts = tuple(text for text in new if isinstance(text, str))
        return Action(
            tool,
            kind,
            identity,
            "",
            None,
            (),
            paths,
            texts,
            new_texts,
            edits_by_line=by_line,
            replaces_file="content" in fields or "file_text" in fields,
        )
    files_read = (path,) if kind == "read" and path else ()
    subject = str(fields.get("pattern") or fields.get("query") or fields.get("description") or "")
    offset = fields.get("offset", 1)
    first_line = offset if type(offset) is int and name == "read" else 0
    return Action(tool, kind, identity, files_read=files_read, texts=texts, subject=subject, first_line=first_line)


def _scripted(source: str, tool: str) -> Action | None:
    """Codex's code mode: a script that calls tools. It counts as shell if all it calls is literal commands."""
    literals = _SCRIPTED_COMMAND.findall(source)
    if not literals or len(literals) != source.count("tools."):
        return Action(tool, "read", source, texts=(source,)) if "tools." in source else None
    script = "\n".join(str(_parsed(literal)) if literal[0] == '"' else literal[1:-1] for literal in literals)
    return shell_action(script, tool)


def _parsed(arguments: str) -> Any:
    try:
        return orjson.loads(arguments)
    except orjson.JSONDecodeError:
        try:
            return json.loads(arguments)  # it takes lone surrogates
        except ValueError, RecursionError:
            return arguments


def _strings(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            pending += reversed(item.values() if isinstance(item, dict) else item)
