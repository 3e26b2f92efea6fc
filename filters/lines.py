"""The steps that shorten a list of lines, each leaving a note that counts what it took."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

NOTE_START = "[tersely: "


@dataclass(slots=True)
class Line:
    text: str
    preserved: bool = False
    stands_for: int = 1  # lines of the original that a reader can tell from this one
    hides: int = 0  # lines of the original that this note only counts


type Spare = Callable[[Sequence[str]], Iterable[int]]  # finds the lines that a limit must not cut


def note(message: str) -> str:
    return f"{NOTE_START}{message}]"


def with_note(text: str, message: str) -> str:
    body = text.rstrip("\n")
    return f"{body}\n" * bool(body) + note(message) + "\n" * text.endswith("\n")


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def split_lines(text: str) -> list[str]:
    """Lines at newlines only; a final newline adds none."""
    return text.removesuffix("\n").split("\n") if text else []


def joined(lines: Iterable[Line]) -> str:
    return "\n".join([line.text for line in lines])


def weight(lines: Iterable[Line]) -> int:
    return sum(line.stands_for + line.hides for line in lines)


def size(lines: Iterable[Line]) -> int:
    return sum(len(line.text) + 1 for line in lines)


def shorter(run: list[Line], replacement: list[Line], always: bool = False) -> list[Line]:
    """`always` is for a filter's own rule, which applies even where the note is longer than the lines."""
    return replacement if always or size(replacement) < size(run) else run


def spared(lines: list[Line], spare: Spare | None) -> list[Line]:
    for position in spare([line.text for line in lines]) if spare else ():
        lines[position].preserved = True
    return lines


def fold_repeats(lines: Sequence[Line], threshold: int, *, always: bool = False) -> list[Line]:
    folded: list[Line] = []
    for (_, preserved), group in groupby(lines, lambda line: (line.text, line.preserved)):
        run = list(group)
        if len(run) >= threshold and not preserved:
            repeats = note(f"line above repeated {plural(len(run) - 1, 'more time')}")
            run = shorter(run, [run[0], Line(repeats, stands_for=len(run) - 1)], always)
        folded += run
    return folded


def omitted(gap: Sequence[Line]) -> str:
    return note(f"{plural(weight(gap), 'line')} omitted")


def keep_ends(
    lines: Sequence[Line], head: int, tail: int, *, always: bool = False, say: Callable[[list[Line]], str] = omitted
) -> list[Line]:
    """Keep the head, the tail and every preserved line. `say` writes the note for each gap."""
    end = len(lines) - tail
    if end <= head:
        return list(lines)
    kept = list(lines[:head])
    for preserved, group in groupby(lines[head:end], lambda line: line.preserved):
        run = list(group)
        kept += run if preserved else shorter(run, [Line(say(run), stands_for=0, hides=weight(run))], always)
    return kept + list(lines[end:])
