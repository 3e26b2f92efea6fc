"""Splits a shell line into pipes of simple commands, with their wrappers taken off.

It runs on every call, so it reads the line once and skips strings and heredocs whole. tree-sitter's bash grammar takes
quadratic time on those, and on what it cannot parse.
"""

import re
from dataclasses import dataclass

from .wrappers import unwrapped

_LONGEST_SCRIPT = 1 << 20
_MOST_TOKENS = 3000
_DEEPEST = 24
_WIDEST_PIPE = 64  # commands in one, counted again for each command of a group that feeds it

_IN_QUOTES = r"""(?:[^"\\$`]++|\\.|\$(?!\())*+"""
_WORD = (
    r"""(?:[^\s;&|()<>'"\\$`]++|'[^']*+'|\\.|\$'(?:[^'\\]++|\\.)*+'|\$\{[^}]*+\}|\$(?![({'])"""
    rf"""|"{_IN_QUOTES}")*+"""
)
_OPENING = r"""(?P<opening>["`]|[$<>]\(|(?<==)\()?"""  # of a part of a word that a regex cannot follow
_TOKEN = re.compile(
    r"(?:[^\S\n]++|\\\r?\n|#[^\n]*+)*+"
    r"(?:(?P<redirect>[\d&*]?(?:<<[<-]?|>>|[<>]&|>\||[<>](?!\()))|(?P<operator>&&|\|[|&]?|;;&?|\(\(|[;&()\n]|\Z)"
    rf"|(?P<word>{_WORD}){_OPENING})",
    re.DOTALL,
)
_PLAIN_WORDS = re.compile(r"(?:[ \t]++[\w./@%+,:=*~^-]++(?![^\s;&|)])){1,200}")
_REST_OF_WORD = re.compile(_WORD + _OPENING, re.DOTALL)
_REST_OF_QUOTES = re.compile(rf"""{_IN_QUOTES}(["`]|\$\()""", re.DOTALL)
_BACKTICKED = re.compile(r"((?:[^`\\]++|\\.)*+)`", re.DOTALL)
_BRACKET = re.compile(r"[^()]*+([()])")
_CASE_SUBJECT = re.compile(r"[^\n]{1,300}?\sin\s")
_CASE_PATTERN = re.compile(r"\s*+(?:(?=esac\b)|[^)]*+\))")
_TEST_END = re.compile(r".*?\]\]", re.DOTALL)
_QUOTED = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\([ '"])""", re.DOTALL)
_PATH = re.compile(r"(?!-|s/|\.\w+$)(?=.*[A-Za-z])(?=.*[./]\w)[\w@~$./+:-]+")

_CLOSERS = {"(": ")", "{": "}", "if": "fi", "case": "esac", "for": "done", "while": "done", "until": "done"}
_ENDS = frozenset({"", *_CLOSERS.values()})
_KEYWORDS = frozenset({*_CLOSERS, *_ENDS, "then", "else", "elif", "do", "!", "function", "[[", "(("})


class Unparsed(ValueError):
    """The line is not shell that we can follow, or is too large to."""


@dataclass(slots=True)
class Simple:
    words: list[str]  # the program's bare name, then its arguments without quotes
    written: str
    remote: bool = False
    starts_container: bool = False
    doubtful: bool = False  # its program may really be an argument
    to_file: str = ""  # where its standard output is redirected
    appends: bool = False
    with_errors: bool = False  # its standard error goes the same way
    from_file: str = ""
    substituted: bool = False  # it stands in `$(…)`, so what it prints becomes part of another command


type Piped = list[Simple]


def parse(script: str) -> list[Piped]:
    """Those in substitutions come last."""
    if len(script) > _LONGEST_SCRIPT:
        raise Unparsed
    reader = _Reader(script)
    return reader.sequence("") + reader.substituted


class _Reader:
    def __init__(self, script: str) -> None:
        self.substituted: list[Piped] = []
        self._script, self._at = script, 0
        self._heredocs: list[str] = []
        self._tokens = self._depth = 0

    def sequence(self, closer: str) -> list[Piped]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise Unparsed
        pipes: list[Piped] = []
        feeding: list[Piped] = []
        while True:
            stage, operator = self._command()
            if feeding:
                stage = _piped(feeding, stage)
                if stage is feeding and operator == "\n":  # the pipe goes on in the next line
                    continue
            feeding = stage if operator in ("|", "|&") else []
            pipes += () if feeding else stage
            if operator in _ENDS:
                if operator != closer:
                    raise Unparsed
                self._depth -= 1
                return pipes
            if operator.startswith(";;"):
                self._take(_CASE_PATTERN)

    def _command(self) -> tuple[list[Piped], str]:
        """One simple command or one group, and the operator or keyword that ends it."""
        words: list[str] = []
        redirects: list[tuple[str, str]] = []
        stage: list[Piped] = []
        start = end = 0
        while True:
            kind, text, at = self._token()
            if kind == "redirect":
                redirects.append((text, self._redirected(text)))
            elif kind == "word" and (words or text not in _KEYWORDS):
                start = start if words else at
                words.append(_unquoted(text) if "'" in text or '"' in text or "\\" in text else text)
                if plain := _PLAIN_WORDS.match(self._script, self._at):  # most arguments, in one step
                    words += plain[0].split()
                    self._at, self._tokens = plain.end(), self._tokens + plain[0].count(" ")
                end = self._at
            elif text == "(" and len(words) == 1 and self._script.startswith(")", self._at):  # a function
                self._at, words = self._at + 1, []
            elif text in _KEYWORDS and text not in _ENDS:
                if words and words != ["time"]:
                    raise Unparsed
                stage, words = self._group(text), []
            else:
                break
        if words:
            stage = self._simple(words, self._script[start:end])
        for operator, target in redirects:
            for piped in stage:
                _redirect(piped[-1], operator, target)
        return stage, text

    def _group(self, keyword: str) -> list[Piped]:
        match keyword:
            case "((":
                self._skip_brackets(2)
            case "[[":
                self._take(_TEST_END)
            case "for":
                self._command()
            case "case":
                self._take(_CASE_SUBJECT)
                self._take(_CASE_PATTERN)
            case "function":
                self._token()
        return self.sequence(_CLOSERS[keyword]) if keyword in _CLOSERS else []

    def _simple(self, words: list[str], written: str) -> list[Piped]:
        found = unwrapped(words)
        if not found.script:
            simple = Simple(found.words, written, found.remote, found.starts_container, found.doubtful)
            return [[simple]] if found.words else []
        pipes = self._nested(found.script)
        for simple in (simple for piped in pipes for simple in piped):
            simple.written = written if found.remote else simple.written
            simple.remote |= found.remote
            simple.starts_container |= found.starts_container
            simple.doubtful |= found.doubtful
        return pipes

    def _nested(self, script: str) -> list[Piped]:
        self._tokens += len(script) // 1000  # it is read a second time
        outer = self._script, self._at, self._heredocs
        self._script, self._at, self._heredocs = script, 0, []
        pipes = self.sequence("")
        self._script, self._at, self._heredocs = outer
        return pipes

    def _redirected(self, operator: str) -> str:
        kind, text, _ = self._token()
        if kind != "word":
            raise Unparsed
        target = _unquoted(text)
        if operator.endswith(("<<", "<<-")) and operator != "<<<":
            self._heredocs.append(target.lstrip("\\"))
        return target

    def _token(self) -> tuple[str, str, int]:
        """Its kind, its text and where it starts."""
        found = self._take(_TOKEN)
        kind = found.lastgroup or ""
        if kind == "opening":
            return "word", self._whole_word(found), found.start("word")
        text = found[kind]
        if text == "\n" and self._heredocs:
            self._skip_heredocs()
        elif not text and kind == "word":  # a quote that is never closed
            raise Unparsed
        return kind, text, found.start(kind)

    def _whole_word(self, found: re.Match[str]) -> str:
        start = found.start("word")
        while opening := found["opening"]:
            if opening == '"':
                while (inside := self._take(_REST_OF_QUOTES)[1]) != '"':
                    self._substitution(inside)
            else:
                self._substitution(opening)
            found = self._take(_REST_OF_WORD)
        return self._script[start : self._at]

    def _substitution(self, opening: str) -> None:
        if opening == "(" or (opening == "$(" and self._script.startswith("(", self._at)):  # an array, or arithmetic
            self._skip_brackets(1)
            return
        pipes = self._nested(self._take(_BACKTICKED)[1]) if opening == "`" else self.sequence(")")
        for piped in pipes:
            piped[0].substituted = True
        self.substituted += pipes

    def _skip_brackets(self, open_brackets: int) -> None:
        while open_brackets:
            open_brackets += 1 if self._take(_BRACKET)[1] == "(" else -1

    def _skip_heredocs(self) -> None:
        for delimiter in self._heredocs:
            self._at = _after_line(self._script, delimiter, self._at)
        self._heredocs.clear()

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        self._tokens += 1
        found = pattern.match(self._script, self._at)
        if not found or self._tokens > _MOST_TOKENS:
            raise Unparsed
        self._at = found.end()
        return found


def _after_line(script: str, wanted: str, start: int) -> int:
    """Where the script goes on after the next line that holds only this word; its end, if none does."""
    while (at := script.find(wanted, start)) >= 0 and (end := script.find("\n", at)) >= 0:
        if script[script.rfind("\n", 0, at) + 1 : end].strip("\t\r") == wanted:
            return end + 1
        start = end + 1
    return len(script)


def _unquoted(word: str) -> str:
    """A backslash before a letter stays, since it may belong to a Windows path."""
    return _QUOTED.sub(lambda found: found[1] or found[3] or (found[2] or "").replace('\\"', '"'), word)


def _piped(left: list[Piped], right: list[Piped]) -> list[Piped]:
    if right and len(left) * len(right) + len(left[0]) > _WIDEST_PIPE:
        raise Unparsed
    return [before + after for before in left for after in right] or left


def _redirect(simple: Simple, operator: str, target: str) -> None:
    if operator == "<":
        simple.from_file = target
    elif operator == "2>&":
        simple.with_errors = target == "1"
    elif operator.lstrip("1&*") in (">", ">>", ">|") and target not in ("/dev/stdout", "/dev/stderr"):
        simple.to_file, simple.appends = target, ">>" in operator
        simple.with_errors |= operator[0] in "&*"


def paths(simple: Simple) -> list[str]:
    """The arguments that look like files."""
    return [word for word in (*simple.words[1:], simple.from_file) if 0 < len(word) <= 300 and _PATH.fullmatch(word)]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
