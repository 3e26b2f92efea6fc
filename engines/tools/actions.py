"""What a tool call does, whichever agent made it. A tool that we do not know is assumed to show source."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import orjson

from . import code_mode
from .commands import Command, understand

ToolKind = Literal["shell", "read", "edit", "search", "listing", "prose", "instructions", "unknown"]
Fields = dict[str, Any]

_NAMES: dict[ToolKind, str] = {
    "read": "read readfile readfiles view viewfile open openfile cat readmanyfiles notebookread readtextfile "
    "readmultiplefiles",
    "edit": "edit editor editfile multiedit write writefile writetofile createfile applypatch patch replace "
    "replaceinfile strreplace searchreplace applydiff notebookedit insert create",
    "search": "grep grepsearch grepfiles searchfiles searchfilecontent searchcodebase rg ripgrep",
    "listing": "glob ls listdir listdirectory listfiles find findfiles filesearch directorytree",
    "prose": "task agent webfetch websearch googlewebsearch taskoutput readagent",
    "instructions": "skill activateskill enterplanmode exitplanmode askuserquestion",
}
_KINDS: dict[str, ToolKind] = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# Of an MCP server's tools only these say what they do: its `find` or `create` may concern anything.
_MCP_FILE_TOOL = re.compile(
    r".+_(read_(?:text_file|file|multiple_files)|(?:write|edit)_file|list_directory|directory_tree|search_files)"
)
# Tools that collect a running process's output, and the argument that names the process.
_POLLS = {"writestdin": "session_id", "bashoutput": "bash_id", "taskoutput": "task_id", "readbash": "shellId"}
# Read tools that number every line, by their name and an argument, with what follows the number.
_GUTTERS = {("Read", "file_path"): ("\t", "→"), ("read", "filePath"): (": ",), ("read_files", "files"): (" | ",)}
_SHELL_NAME = re.compile(r"bash|shell|terminal|exec|command|cmd")
_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "target_file", "filename", "file", "notebook_path")
_NEW_TEXT_KEYS = ("new_string", "newString", "new_str", "newText", "new_text", "content", "file_text")
_LOG_FILES = (".log", ".out", ".output")
_SAVED_OUTPUT = (*_LOG_FILES, ".txt", ".err")
_PATCHED_FILE = re.compile(r"\n(?:\*\*\* (?:Update|Add) File: |\+\+\+ b/)([^\n]+)")
_FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_SHELL_FENCES = ("bash", "sh", "shell", "mswea_bash_command")
_FILE = re.compile(r"(?:file://)?[\w@~./\\-]{1,300}\.[A-Za-z]\w{0,9}")
_LINE_ARGUMENT = re.compile(r"line(?!s?_?(?:break|end))", re.IGNORECASE)
_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema")


@dataclass(slots=True)
class Action:
    """Never changed once it is made."""

    tool: str
    kind: ToolKind
    identity: str  # equal for calls that ask for the same thing
    script: str = ""
    command: Command | None = None  # None where a shell's command is not known
    files_read: tuple[str, ...] = ()
    files_written: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()  # the string arguments, as the model wrote them
    new_texts: tuple[str, ...] = ()  # those that an edit puts into a file
    patch: str = ""  # the hunks of an edit that names its file apart from them
    subject: str = ""  # a search's pattern
    polls: str = ""  # the id of the running process whose output it collects
    edits_by_line: bool = False
    replaces_file: bool = False
    first_line: int = 0  # where a read tool began
    gutters: tuple[str, ...] = ()  # what a read tool that numbers every line puts after the number
    batch: tuple[Action, ...] = ()  # the calls within it, where we know in which order it prints their results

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
        return bool(self.command.kinds) and self.command.kinds.issubset(kinds) if self.command else self.kind in kinds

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


def argument_texts(written: str) -> list[str]:
    return _strings(_parsed(written))


def action_of(tool: str, written: str) -> Action:
    """`written` is the call's arguments: JSON, or free text."""
    arguments = _parsed(written)
    name, texts = _plain_name(tool), tuple(_strings(arguments))
    fields: Fields = arguments if isinstance(arguments, dict) else {}
    path = next((value for key in filter(fields.__contains__, _PATH_KEYS) if isinstance(value := fields[key], str)), "")
    script = _script(fields.get("command", fields.get("cmd")))
    if script is not None and not path and _SHELL_NAME.search(name):
        return shell_action(script, tool, texts)
    if name in _POLLS:
        return _poll(tool, str(fields.get(_POLLS[name])), str(fields.get("chars") or ""))
    if name == "exec" and "tools." in (source := "\n".join(texts)):
        return _scripted(tool, source)
    if batch := _listed(tool, fields):
        return batch

    if name not in _KINDS:
        path = path or next((text for text in texts if _FILE.fullmatch(text)), "")
    kind = _KINDS.get(name, "read" if path else "unknown")
    if "edit" in name and path and script is not None:  # one editor tool with subcommands
        kind = "read" if script == "view" else "edit"
    if kind == "edit":
        return _edit(Action(tool, kind, written, texts=texts), fields, path)
    return _look(Action(tool, kind, written, texts=texts), fields, path)


def defines_edit_by_line(definitions: str) -> bool:
    """Whether one of these tool definitions, in any protocol's form, edits a file by line numbers."""
    for tool in _objects(_parsed(definitions)):
        if isinstance(name := tool.get("name"), str) and _KINDS.get(_plain_name(name)) == "edit":
            schemas = _objects([tool.get(key) for key in _SCHEMA_KEYS])
            named = (found for schema in schemas if isinstance(found := schema.get("properties"), dict))
            if any(_LINE_ARGUMENT.search(key) for properties in named for key in properties):
                return True
    return False


def _plain_name(tool: str) -> str:
    return _plain_short_name(tool[-128:])


@lru_cache(maxsize=256)
def _plain_short_name(tool: str) -> str:
    found = _MCP_FILE_TOOL.fullmatch(tool)
    return re.sub(r"[^a-z]", "", (found[1] if found else tool).lower())


def _script(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return shlex.join(value)
    return value if isinstance(value, str) else None


def _poll(tool: str, process: str, typed: str = "") -> Action:
    """More than a key or two is a command for the shell that runs there. A task may be a sub-agent, not a process."""
    action = shell_action(typed if len(typed.strip()) > 3 else "", tool)
    return replace(action, kind=_KINDS.get(_plain_name(tool), "shell"), identity=f"{process} {typed}", polls=process)


def _edit(action: Action, fields: Fields, path: str) -> Action:
    edits = fields["edits"] if isinstance(fields.get("edits"), list) else [fields]
    new = (edit.get(key) for edit in edits if isinstance(edit, dict) for key in _NEW_TEXT_KEYS)
    action.files_written = (path,) if path else tuple(_PATCHED_FILE.findall("\n".join(action.texts)))
    action.new_texts = tuple([text for text in new if isinstance(text, str)])
    action.patch = diff if path and isinstance(diff := fields.get("diff"), str) else ""
    action.edits_by_line = any(map(_LINE_ARGUMENT.search, fields))
    action.replaces_file = "content" in fields or "file_text" in fields
    return action


def _look(action: Action, fields: Fields, path: str) -> Action:
    if fields:  # the same call, however its JSON is laid out
        action.identity = repr(sorted([item for item in fields.items() if item[1] is not None]))
    action.identity = f"{action.tool} {action.identity}"
    action.subject = str(fields.get("pattern") or fields.get("query") or fields.get("description") or "")
    if action.kind == "read":
        offset = fields.get("offset", 1)
        action.files_read = (path,) if path else ()
        action.first_line = offset if type(offset) is int and action.tool.lower() == "read" else 0
        action.gutters = next((found for key in fields if (found := _GUTTERS.get((action.tool, key)))), ())
    return action


def _listed(tool: str, fields: Fields) -> Action | None:
    """Cline's tools take a list of commands or of files."""
    if tool == "run_commands" and isinstance(commands := fields.get("commands"), list):
        known = all(isinstance(command, str) for command in commands)
        return _commands(tool, commands, in_order=True) if known else unsure_action(tool)
    if tool == "read_files" and isinstance(files := fields.get("files"), list):
        reads = []
        for file in files:
            asked = file if isinstance(file, dict) else {"path": file}
            path = str(asked.get("path"))
            reads.append(_look(Action(tool, "read", "", texts=(path,)), asked | {"files": 1}, path))
        paths = tuple([path for read in reads for path in read.files_read])
        identity = "\n".join([read.identity for read in reads])
        return Action(tool, "read", identity, files_read=paths, texts=paths, batch=tuple(reads))
    return None


def _commands(tool: str, scripts: Sequence[str], *, in_order: bool) -> Action:
    action = shell_action("\n".join(scripts), tool)
    if in_order and len(scripts) > 1:
        action.batch = tuple([shell_action(script, tool) for script in scripts])
    return action


def _scripted(tool: str, source: str) -> Action:
    """Codex's code mode: a script that calls tools. It counts as shell if we can tell every command that it runs."""
    script = code_mode.read_script(source)
    if script.polls:
        return _poll(tool, script.polls)
    if script.commands:
        action = _commands(tool, script.commands, in_order=script.in_order)
    elif script.only_tool and _plain_name(script.only_tool) != "applypatch":
        action = Action(tool, "listing" if _KINDS.get(_plain_name(script.only_tool)) == "listing" else "read", source)
    else:
        action = Action(tool, "edit" if script.only_tool else "read", source)
    action.texts = (source, *script.patches)
    action.files_written += tuple(_PATCHED_FILE.findall("\n".join(script.patches)))
    return action


def _parsed(arguments: str) -> Any:
    try:
        return orjson.loads(arguments)
    except orjson.JSONDecodeError:
        try:
            return json.loads(arguments)  # it takes lone surrogates
        except ValueError, RecursionError:
            return arguments


def _strings(value: Any) -> list[str]:
    found, pending = [], [value]
    while pending:
        item = pending.pop()
        if type(item) is str:
            found.append(item)
        elif type(item) is dict:
            pending += reversed(item.values())
        elif type(item) is list:
            pending += reversed(item)
    return found


def _objects(value: Any) -> Iterator[Fields]:
    pending = [value]
    while pending:
        item = pending.pop()
        if type(item) is dict:
            yield item
            pending += [inner for key, inner in item.items() if key not in _SCHEMA_KEYS]
        elif type(item) is list:
            pending += item
