"""What a shell line does, as far as that bears on its output: read, search, list, show a diff, or run something."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile
from typing import Literal

from . import effects, shell
from .shell import Piped, Simple, paths, word_set

# `run` is output that a filter may know; `selected` has been picked over or reshaped by the agent's own pipe.
Kind = Literal["read", "diff", "search", "listing", "run", "selected"]


_SILENT = word_set(
    "cd pushd popd export set unset source . true false : sleep wait mkdir rm rmdir cp mv touch chmod chown ln test [ "
    "exit trap echo printf pwd kill read break continue"
)
_READERS = word_set(
    "cat tac sed head tail nl awk gawk less more bat batcat view open cut sort uniq tr rev fold fmt pr column paste "
    "expand strings xxd od hexdump jq yq xmllint json.tool zcat bzcat xzcat zstdcat lz4cat envsubst iconv base64 "
    "dd tee perl type Get-Content gc goto scroll_down scroll_up str_replace_editor edit create insert"
)
_SEARCHERS = word_set("grep egrep fgrep rg ag ack ugrep zgrep")
_LISTERS = word_set("ls find fd fdfind tree du wc")
_DIFFERS = word_set("diff colordiff delta difft sdiff diff3 cmp comm")
_UNPACKERS = word_set("unzip tar bsdtar gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd 7z")
_TO_OUTPUT = re.compile(r"-[A-Za-z]*[pcO]|x[a-z]*O|-so$|--(?:to-)?stdout")
_RUNS_OTHERS = word_set("ssh docker podman kubectl su eval xargs parallel find fd fdfind watch svn hg")
_NUMBERS_OPTION = re.compile(r"-[A-Za-z]*n[A-Za-z\d]*|--(?:line-)?number")
_SHORT_OPTIONS = re.compile(r"-[A-Za-z\d]+")
_AS_LETTER = {
    **dict.fromkeys(("--line-number", "--vimgrep", "ag", "ack"), "n"),
    **dict.fromkeys(("--files-with-matches", "--files-without-match", "--name-only"), "l"),
}
_PRINTS_NUMBER = re.compile(r"print[^;}]{0,80}\bF?NR\b")
_PASS_ALONG = word_set("head tail tee cat less more")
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
    repeatable: bool = True  # what prints in it is safe to run again
    changes_files: bool = False  # a silent part would do more if it ran twice
    wants_raw: bool = False


@lru_cache(maxsize=256)
def _understand_short(script: str) -> Command:
    return _understand(script)


def understand(script: str) -> Command:
    return _understand_short(script) if len(script) < 500 else _understand(script)


def _understand(script: str) -> Command:
    try:
        pipelines = shell.parse(script)
    except shell.Unparsed:  # it might read a file
        headline = script.strip().partition("\n")[0]
        raw = "tersely:raw" in script or "tersely raw" in script
        return Command(frozenset({"read"}), Origin(protected=True), (headline,), headline=headline, wants_raw=raw)
    simples = [simple for pipeline in pipelines for simple in pipeline]
    parts = tuple(" ".join(simple.words) for simple in simples)
    opens_file = any(map(script.__contains__, _OPENS_FILE)) or _holds_file(script)
    printing: list[tuple[Piped, Kind]] = [
        (pipeline, kind) for pipeline in pipelines if (kind := _pipeline_kind(pipeline, opens_file))
    ]
    kinds = frozenset[Kind]([kind for _, kind in printing])
    reads = [pipeline for pipeline, kind in printing if kind == "read"]
    searches = [_search_options(pipeline) for pipeline, kind in printing if kind == "search"]
    first = printing[0][0][0] if printing else simples[-1] if simples else Simple([""], "")
    origin = Origin(
        tuple((" ".join(line[0].words), line[0].written) for line, kind in printing if kind != "selected"),
        opaque=any(kind == "run" and _is_runner(line[0].words) for line, kind in printing),
        protected=not kinds.isdisjoint(("read", "diff")),
    )
    return Command(
        kinds=kinds,
        origin=origin,
        parts=parts,
        printing=tuple(" ".join(pipeline[0].words) for pipeline, _ in printing),
        program=first.words[0],
        headline=first.written,
        files_read=tuple(path for pipeline in reads for path in paths(pipeline[0])),
        files_written=tuple(path for simple in simples for path in effects.written(simple)),
        numbered=all(any(map(_numbers_lines, pipeline)) for pipeline in reads),
        bare_hits=any(options.isdisjoint("nlL") for options in searches),
        repeatable=not any(
            effects.is_unrepeatable(line[0].words) for line, kind in printing if kind in ("run", "selected")
        )
        and not any(effects.changes_what_it_finds(simple.words) for simple in simples),
        changes_files=any(map(effects.changes_files, simples)),
        wants_raw="tersely:raw" in script or any(part.startswith("tersely raw") for part in parts),
    )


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
            inner = shell.unwrapped(shell.after_options(later.words[1:], ("-n", "-I", "-P", "-L", "-d")))
            kind = _kind(Simple(inner or ["ls"], later.written), opens_file)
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
        return "read" if not {"", ".", "^", ".*"}.isdisjoint(shell.after_options(arguments, ())[:1]) else "search"
    if program in _LISTERS:
        if "-exec" in arguments[:-1]:
            return _kind(Simple(shell.unwrapped(arguments[arguments.index("-exec") + 1 :]) or ["ls"], ""), opens_file)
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


def _is_runner(words: list[str]) -> bool:
    if words[0] in _RUNNERS:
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
