"""What a shell line does, as far as that bears on its output: read, search, list, show a diff, or run something."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile
from typing import Literal

from . import effects, shell
from .shell import Piped, Simple, paths, word_set
from .wrappers import after_options

# `run` is output that a filter may know; `selected` has been picked over or reshaped by the agent's own pipe.
Kind = Literal["read", "diff", "search", "listing", "run", "selected"]


_SILENT = word_set(
    "cd pushd popd export set unset source . true false : sleep wait mkdir rm rmdir cp mv touch chmod chown ln test [ "
    "exit trap echo printf pwd kill read break continue local declare readonly Set-Location Write-Host Write-Output"
)
_READERS = word_set(
    "cat tac sed head tail nl awk gawk less more bat batcat view open cut sort uniq tr rev fold fmt pr column paste "
    "expand strings xxd od hexdump jq yq xmllint json.tool zcat bzcat xzcat zstdcat lz4cat envsubst iconv base64 "
    "dd tee perl type Get-Content gc goto scroll_down scroll_up str_replace_editor edit create insert"
)
_SEARCHERS = word_set("grep egrep fgrep rg ag ack ugrep zgrep findstr Select-String")
_LISTERS = word_set("ls find fd fdfind tree du wc dir Get-ChildItem")
_DIFFERS = word_set("diff colordiff delta difft sdiff diff3 cmp comm")
_UNPACKERS = word_set("unzip tar bsdtar gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd 7z")
_TO_OUTPUT = re.compile(r"-[A-Za-z]*[pcO]|x[a-z]*O|-so$|--(?:to-)?stdout")
_RUNS_OTHERS = word_set("bash sh ssh docker podman kubectl su eval xargs parallel find fd fdfind watch svn hg")
_NUMBERS_OPTION = re.compile(r"-[A-Za-mo-z]*n[A-Za-z\d]*|--(?:line-)?number")
_SHORT_OPTIONS = re.compile(r"-[A-Za-z\d]+")
_AS_LETTER = {
    **dict.fromkeys(("--line-number", "--vimgrep", "ag", "ack"), "n"),
    **dict.fromkeys(("--files-with-matches", "--files-without-match", "--name-only"), "l"),
}
_PRINTS_NUMBER = re.compile(r"print[^;}]{0,80}\bF?NR\b")
_PASS_ALONG = word_set("head tail tee cat less more Select-Object Out-String Tee-Object")
_SHOWS_A_LOG = word_set("cat tail head type Get-Content")
_SELECTORS = _SEARCHERS | _PASS_ALONG | {"sort", "uniq", "sed"}
_INTERPRETERS = re.compile(r"python[\d.]*|node|deno|bun|ruby|php|bash|sh|zsh|tsx|pwsh|powershell")
_RUNNERS = word_set("npm pnpm yarn bun make gmake just task mise tox nox rake hatch turbo nx lerna poe invoke composer")
_RUNNER_SCRIPT = re.compile(r"test|build|lint|check|install|setup|\bci\b", re.IGNORECASE)
_OPENS_FILE = word_set("open( read_text read_bytes readFile getsource File.read file_get_contents linecache")
_INNER_READ = re.compile(r"(?:^|[\s;&|'\"(`])(?:cat|sed|head|tail|nl)\s")
_RAW_FILE_URL = re.compile(r"raw\.githubusercontent\.|/raw/|/contents/|file://")
_GIT_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("diff", "show", "format-patch", "range-diff", "diff-tree", "difftool"), "diff"),
    **dict.fromkeys(("blame", "cat-file", "annotate"), "read"),
    **dict.fromkeys(("ls-files", "ls-tree"), "listing"),
    "grep": "search",
}
_PROGRAM_NAME = re.compile(r"(?:[A-Za-z][a-z]{0,15}\d{0,2}(?:[_.+-]+|$)){1,5}(?:\d{1,2}(?:\.\d{1,2})?)?")
_SECRET_PREFIX = re.compile(r"(?:gh[pousr]|github_pat|sk|pk|rk|hf|npm|glpat|xox[a-z]|xapp|pypi)[_-]")
_LOG_NAME = re.compile(r"(?:\.(?:log|out|output|err|txt)|(?:^|/)[^./]+)$")
_WITHOUT_HUNKS = ("--stat", "--name-only", "--name-status", "--numstat", "--shortstat", "--no-patch")


@dataclass(frozen=True, slots=True)
class Origin:
    """What is known of the commands behind an output."""

    commands: tuple[tuple[str, str], ...] = ()  # each as normalised and as written
    opaque: bool = False  # one is a script runner, so the output may be any tool's
    protected: bool = False  # one reads a file or prints a diff


@dataclass(frozen=True, slots=True)
class Command:
    kinds: frozenset[Kind]
    origin: Origin
    parts: tuple[str, ...] = ()  # every simple command, normalised
    printing: tuple[str, ...] = ()  # those that begin a pipeline that prints
    program: str = ""  # the first of those
    headline: str = ""  # that command as written
    files_read: tuple[str, ...] = ()
    files_written: tuple[str, ...] = ()
    numbered: bool = False  # every read in it numbers its lines
    bare_hits: bool = False  # a search in it prints lines with no number, which may look like anything
    repeatable: bool = True  # every part of it is known to be harmless to run again
    changes_files: bool = False  # a silent part would do more if it ran twice
    wants_raw: bool = False
    harmless: tuple[str, ...] = ()  # those of `printing` that are known to be harmless to run again on their own
    saved_in: str = ""  # a file that holds all that it printed


@lru_cache(maxsize=256)
def _understand_short(script: str) -> Command:
    return _understand(script)


def understand(script: str) -> Command:
    return _understand_short(script) if len(script) < 500 else _understand(script)


def _understand(script: str) -> Command:
    try:
        pipes = shell.parse(script)
    except shell.Unparsed:
        return _unparsed(script)
    everything = list({id(simple): simple for piped in pipes for simple in piped}.values())
    pipes = [piped for piped in pipes if not piped[0].substituted]
    simples = [simple for piped in pipes for simple in piped]
    parts = tuple([" ".join(simple.words) for simple in simples])
    opens_file = any(map(script.__contains__, _OPENS_FILE)) or _holds_file(script)
    printing: list[tuple[Piped, Kind]] = [
        (piped, kind) for piped in _with_logs_shown(pipes) if (kind := _pipeline_kind(piped, opens_file))
    ]
    kinds: frozenset[Kind] = frozenset([kind for _, kind in printing])
    heads = [" ".join(piped[0].words) for piped, _ in printing]
    reads = [piped for piped, kind in printing if kind == "read"]
    first = printing[0][0][0] if printing else simples[-1] if simples else Simple([""], "")
    harmful = {id(simple) for simple in everything if not effects.is_harmless(simple)}
    changes_files = any(map(effects.changes_files, everything))
    origin = Origin(
        tuple([(head, piped[0].written) for head, (piped, kind) in zip(heads, printing) if kind != "selected"]),
        opaque=any(kind == "run" and is_runner(piped[0].words) for piped, kind in printing),
        protected="read" in kinds or "diff" in kinds,
    )
    return Command(
        kinds=kinds,
        origin=origin,
        parts=parts,
        printing=tuple(heads),
        program=_program(first, script),
        headline=first.written,
        files_read=tuple([path for piped in reads for path in paths(piped[0])]),
        files_written=tuple([path for simple in simples for path in effects.written(simple)]),
        numbered=all(any(map(_numbers_lines, piped)) for piped in reads),
        bare_hits=any(kind == "search" and _search_options(piped).isdisjoint("nlL") for piped, kind in printing),
        repeatable=not harmful,
        changes_files=changes_files,
        wants_raw="tersely" in script and ("tersely:raw" in script or any(map(_shows_raw, parts))),
        harmless=tuple([head for head, (piped, _) in zip(heads, printing) if harmful.isdisjoint(map(id, piped))]),
        saved_in=_saved_in(printing[0][0]) if len(printing) == 1 and not changes_files else "",
    )


def _unparsed(script: str) -> Command:
    """It might read a file, and it might do anything."""
    headline = script.strip().partition("\n")[0]
    raw = "tersely:raw" in script or "tersely raw" in script
    origin = Origin(protected=True)
    return Command(frozenset({"read"}), origin, (headline,), headline=headline, repeatable=False, wants_raw=raw)


def _shows_raw(part: str) -> bool:
    return part.startswith("tersely raw")


def _program(simple: Simple, script: str) -> str:
    """Stats keep this, so it is empty unless the word plainly names a program."""
    name = simple.words[0]
    if effects.is_known(name) or name in _READERS or name in _SILENT or _INTERPRETERS.fullmatch(name):
        return name
    plain = len(name) <= 40 and _PROGRAM_NAME.fullmatch(name) and not _SECRET_PREFIX.match(name)
    answers_a_prompt = script != name and script.strip() == name  # a lone word, typed with its Enter
    return name if plain and not (simple.doubtful or answers_a_prompt) else ""


def _with_logs_shown(pipes: list[Piped]) -> list[Piped]:
    """`pytest > o.log; tail o.log` prints what `pytest | tail` would."""
    logs: dict[str, Piped] = {}
    shown = []
    for piped in pipes:
        reader, last = piped[0], piped[-1]
        if logs and reader.words[0] in _SHOWS_A_LOG and not _numbers_lines(reader):
            files = [word for word in reader.words[1:] if not word.lstrip("+").isdigit() and word[:1] != "-"]
            if len(files) == 1 and (writer := logs.get(files[0])) and writer[0].remote == reader.remote:
                piped = [*writer, Simple(["tail"], reader.written, to_file=reader.to_file), *piped[1:]]
        logs.pop(last.to_file, None)
        if last.to_file and _writes_a_log(piped):
            logs[last.to_file] = piped
        shown.append(piped)
    return shown


def _writes_a_log(piped: Piped) -> bool:
    """And not a document, whose lines the agent may have to quote."""
    last = piped[-1]
    if last.appends or not _LOG_NAME.search(last.to_file[-40:]):
        return False
    if not (last.with_errors or last.to_file.endswith(".log") or effects.runs_checks(piped[0].words)):
        return False
    return _kind(piped[0], opens_file=False) == "run"


def _saved_in(piped: Piped) -> str:
    writer = piped[0]
    if len(piped) > 1 and piped[1].words[0] == "tee" and writer.with_errors:
        path = "".join(piped[1].words[1:2]) if len(piped[1].words) == 2 else ""
    else:
        path = writer.to_file if writer.with_errors else ""
    return "" if writer.remote or "$" in path or path.startswith("/dev/") else path


def _holds_file(script: str) -> bool:
    """Whether a substitution may put a file into a variable or an argument."""
    starts = [at for mark in ("$(", "`") if (at := script.find(mark)) >= 0]
    return bool(starts) and ("(<" in script or "git show" in script or bool(_INNER_READ.search(script, min(starts))))


def _pipeline_kind(pipeline: Piped, opens_file: bool) -> Kind | None:
    if pipeline[-1].to_file:
        return None
    kind = _kind(pipeline[0], opens_file)
    for later in pipeline[1:]:
        program = later.words[0]
        if _runs_a_reader(later):
            kind = "read"
        elif program == "xargs":
            kind = _kind(Simple(effects.run_by(later.words) or ["ls"], later.written), opens_file)
        elif kind in ("read", "diff") or (program in _READERS and _names_file(later) and program != "tee"):
            kind = "diff" if kind == "diff" else "read"
        elif program not in (_SELECTORS if kind in ("search", "listing") else _PASS_ALONG):
            kind = "read" if program == "base64" else "selected"
    return kind


def _kind(simple: Simple, opens_file: bool) -> Kind | None:
    program, *arguments = simple.words
    if program in ("echo", "printf") and opens_file and ("$" in simple.written or "`" in simple.written):
        return "read"
    if program in _SILENT or effects.edits_in_place(simple.words):
        return None
    if program in _READERS or _runs_a_reader(simple):
        return "read"
    if program in _UNPACKERS and any(map(_TO_OUTPUT.match, arguments)):
        return "read"
    if program in _SEARCHERS:
        if "--files" in arguments:
            return "listing"
        return "read" if not {"", ".", "^", ".*"}.isdisjoint(after_options(arguments)[:1]) else "search"
    if program in _LISTERS:
        if arguments.count("-exec") > 4:
            return "read"
        if "-exec" in arguments[:-1]:
            return _kind(Simple(effects.run_by(simple.words) or ["ls"], ""), opens_file)
        return "listing"
    if program in _DIFFERS or simple.words[:3] == ["gh", "pr", "diff"]:
        return "diff"
    if program == "git" and arguments:
        return _git_kind(arguments)
    if opens_file and _INTERPRETERS.fullmatch(program):
        return "read"
    return "read" if program in ("curl", "wget", "gh") and _RAW_FILE_URL.search(simple.written) else "run"


def _runs_a_reader(simple: Simple) -> bool:
    return simple.words[0] in _RUNS_OTHERS and bool(_INNER_READ.search(simple.written + " "))


def _git_kind(arguments: list[str]) -> Kind | None:
    subcommand, *rest = arguments
    if subcommand == "add":
        return None
    if subcommand == "show" and any(":" in word and not word.startswith("-") for word in rest):
        return "read"
    if subcommand in ("log", "stash", "diff", "show") and any(
        word[:2] in ("-p", "-L") or word == "--patch" for word in rest
    ):
        return "diff"
    kind = _GIT_KINDS.get(subcommand, "run")
    return "listing" if kind == "diff" and any(word.startswith(_WITHOUT_HUNKS) for word in rest) else kind


def is_runner(words: list[str]) -> bool:
    if words[0] in _RUNNERS or words[1:3] == ["run", "test"]:
        return True
    if _INTERPRETERS.fullmatch(words[0]):
        return any(len(word) < 200 and _RUNNER_SCRIPT.search(word) for word in words[1:3])
    return bool(_RUNNER_SCRIPT.search(words[0]))


def _numbers_lines(simple: Simple) -> bool:
    program, *arguments = simple.words
    if program == "cat" or program in _SEARCHERS:
        return any(map(_NUMBERS_OPTION.fullmatch, arguments))
    if program == "awk":
        return bool(_PRINTS_NUMBER.search(simple.written))
    return program in ("nl", "str_replace_editor", "open")


def _search_options(pipeline: Piped) -> set[str]:
    """The letters of the options that its searches have."""
    letters: set[str] = set()
    for simple in pipeline:
        for word in dropwhile(lambda word: word not in _SEARCHERS, simple.words):
            letters.update(word if _SHORT_OPTIONS.fullmatch(word) else _AS_LETTER.get(word, ""))
    return letters


def _names_file(simple: Simple) -> bool:
    """A variable, as in a loop over files, may."""
    return bool(paths(simple)) or any(word.startswith("$") for word in simple.words[1:])
