"""Which part of a chain's output belongs to which filter. Commands print in order, and that is all we know."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...filters.filter import Filter
from ...filters.selection import Catalogue
from ..tools.commands import Command, understand


@dataclass(frozen=True, slots=True)
class Scope:
    """A filter, and how much of an output its commands may have printed."""

    filter: Filter
    from_start: bool = True
    to_end: bool = True
    alone: bool = True  # no other command printed

    def span(self, texts: Sequence[str]) -> range:
        """In a chain: from the tool's first landmark to its last, or to an end of the output that is its own."""
        if self.alone:
            return range(len(texts))
        first = next((at for at in range(len(texts)) if self._at_landmark(texts, at)), None)
        if first is None:
            return range(0)
        last = next(at for at in reversed(range(len(texts))) if self._at_landmark(texts, at))
        return range(0 if self.from_start else first, len(texts) if self.to_end else last + 1)

    def _at_landmark(self, texts: Sequence[str], position: int) -> bool:
        return self.filter.landmarks.search(texts[position])


def scopes_of(filters: Sequence[Filter], command: Command | None, catalogue: Catalogue) -> list[Scope]:
    if command is None or (len(command.origin.commands) < 2 and "selected" not in command.kinds):
        return [Scope(item) for item in filters]
    commands = command.origin.commands
    named = [catalogue.named_by(each) for each in commands]
    runners = [command.origin.opaque and understand(written).origin.opaque for _, written in commands]
    # The origin leaves out a pipeline that picks its lines over, so its place in the chain is not known.
    complete = "selected" not in command.kinds
    scopes = []
    for item in filters:
        owns = [item in found for found in named]
        owns = owns if any(owns) else runners
        scopes.append(Scope(item, complete and owns[0], complete and owns[-1], complete and all(owns)))
    return scopes
