"""Texts that a reference may point at, and the names by which it does."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

GAP = "\n"  # stands among indexed lines for what was not sent verbatim: no line can equal it
_LONGEST_NAME = 48
_MOST_NAMESAKES = 64
_SLASH = re.compile(r"[/\\]")
_NO_FOLDER = ("", ".", "..", "~")


@dataclass(slots=True)
class SentLines:
    """Lines as they were sent, without their gutter."""

    lines: list[str]
    numbers: Sequence[str] = ()
    _numbers_differ: bool | None = None

    def is_found_by_number(self, start: int, end: int) -> bool:
        """Not where the numbers start again, as they do when one command prints two files."""
        if not self.counts_through(start, end):
            return False
        if self._numbers_differ is None:
            self._numbers_differ = len({*self.numbers} - {""}) == len(self.numbers) - self.numbers.count("")
        return self._numbers_differ

    def counts_through(self, start: int, end: int) -> bool:
        """Whether these lines are numbered, one after another."""
        numbers = self.numbers[start:end]
        return (
            bool(numbers)
            and all(numbers)
            and list(map(int, numbers)) == list(range(int(numbers[0]), int(numbers[0]) + end - start))
        )

    def unbroken(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Split a run where its numbers jump, so that the first line's number gives all the others."""
        first = start
        whole = not any(self.numbers[start:end]) or self.counts_through(start, end)
        for at, (before, after) in () if whole else enumerate(pairwise(self.numbers[start:end]), start + 1):
            if (str(int(before) + 1) if before else "") != after:
                yield first, at
                first = at
        yield first, end


def one_source(sources: Sequence[SentLines | None]) -> SentLines | None:
    """The parts of one result or edit, which a note names as a whole."""
    parts = [source for source in sources if source]
    if len(parts) < 2:
        return parts[0] if parts else None
    lines = [line for part in parts for line in (*part.lines, GAP)]
    return SentLines(lines, [number for part in parts for number in (*(part.numbers or [""] * len(part.lines)), "")])


def patch_source(patch: str) -> SentLines:
    """The lines that a patch leaves in its file."""
    return SentLines([line[1:] if line[:1] in ("+", " ") else GAP for line in patch.split("\n")])


class Excerpt(NamedTuple):
    """The lines that a note points at, by the position of their entry in the conversation."""

    position: int
    source: SentLines
    start: int
    end: int
    stands_alone: bool  # the note would find these lines without the rest of their source
    note: str
    hidden: str


class Label(NamedTuple):
    verb: Literal["read", "edit", "output", "message"]
    name: str
    ordinal: int = 0
    ordinal_by_file_name: int = 0


class Names:
    """Numbers the texts that share a label, and words a label so that it fits only one of them."""

    def __init__(self) -> None:
        self._uses: Counter[tuple[str, str]] = Counter()
        self._uses_by_file_name: Counter[tuple[str, str]] = Counter()
        self._paths: dict[str, dict[str, list[str]]] = {}

    def numbered(self, label: Label) -> Label:
        verb, name = label.verb, label.name
        self._uses[verb, name] += 1
        if verb not in ("read", "edit"):
            return Label(verb, name, self._uses[verb, name])
        file = file_name(name)
        self._uses_by_file_name[verb, file] += 1
        self._paths.setdefault(file, {})[name] = [part for part in _SLASH.split(name) if part not in _NO_FOLDER]
        return Label(verb, name, self._uses[verb, name], self._uses_by_file_name[verb, file])

    def worded(self, label: Label) -> str:
        which = _which(label.ordinal, self._uses[label.verb, label.name])
        if label.verb == "output":
            return f"{which}output of `{label.name}`"
        if label.verb == "message":
            return f"{which}user message `{label.name}`"
        if not (name := self._telling_name(label.name)):
            name = file_name(label.name)
            which = _which(label.ordinal_by_file_name, self._uses_by_file_name[label.verb, name])
        return f"{which}read of {name}" if label.verb == "read" else f"your {which}edit of {name} (new text)"

    def _telling_name(self, path: str) -> str:
        """The shortest end of a path that fits no other. Empty if another may be the same file, spelt otherwise."""
        namesakes = self._paths[file_name(path)]
        if len(namesakes) > _MOST_NAMESAKES:
            return ""
        own, depth = namesakes[path], 1
        for other in (parts for name, parts in namesakes.items() if name != path):
            differing = (at for at, pair in enumerate(zip(reversed(own), reversed(other)), 1) if pair[0] != pair[1])
            if not (parting := next(differing, 0)):
                return ""
            depth = max(depth, parting)
        return "/".join(own[-depth:])


def _which(number: int, uses: int) -> str:
    return "" if uses == 1 else "last " if uses == number else f"{ordinal(number)} "


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def ordinal(number: int) -> str:
    suffix = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def brief(name: str) -> str:
    name = name.strip().partition("\n")[0].replace("`", "'")
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
