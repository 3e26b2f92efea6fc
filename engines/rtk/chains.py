"""Which part of a chain's output belongs to which filter. Commands print in order, and that is all we know."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ...filters.filter import Filter
from ...filters.selection import Catalogue
from ..tools.commands import Command, is_runner


@dataclass(frozen=True, slots=True)
class Scope:
    """A filter, and how much of an output its commands may have printed."""

    filter: Filter
    from_start: bool = True
    to_end: bool = True
    alone: bool = True  # no other command printed

    def span(self, texts: Sequence[str]) -> Sequence[int]:
        """In a chain: the lines between two of the tool's landmarks, unless its summary has ended its run."""
        if self.alone:
            return range(len(texts))
        is_landmark, is_summary = self.filter.landmarks.search, self.filter.summaries.search
        landmarks = [position for position, text in enumerate(texts) if is_landmark(text)]
        if not landmarks:
            return ()
        own = list(range(landmarks[0] if self.from_start else 0))
        for start, stop in pairwise(landmarks):
            own += range(start, next((at + 1 for at in range(start, stop - 1) if is_summary(texts[at])), stop))
        return [*own, *range(landmarks[-1], len(texts) if self.to_end else landmarks[-1] + 1)]


def guessed_scope(item: Filter) -> Scope:
    """For a tool that only its output gives away."""
    return Scope(item, from_start=False, to_end=False, alone=False)


def scopes_of(filters: Sequence[Filter], command: Command | None, catalogue: Catalogue) -> list[Scope]:
    if command is None or (len(command.origin.commands) < 2 and "selected" not in command.kinds):
        return [Scope(item) for item in filters]
    commands = command.origin.commands
    named = [catalogue.named_by(each) for each in commands]
    runners = [command.origin.opaque and is_runner(normalised.split(" ", 3)) for normalised, _ in commands]
    # The origin leaves out a pipeline that picks its lines over, so its place in the chain is not known.
    complete = "selected" not in command.kinds
    scopes = []
    for item in filters:
        owns = [item in found for found in named]
        owns = owns if any(owns) else runners
        scopes.append(Scope(item, complete and owns[0], complete and owns[-1], complete and all(owns)))
    return scopes
