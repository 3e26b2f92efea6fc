"""An output while filters work on it. Lines keep their positions, so that several filters can share one draft."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .failures import is_passing_test, reports_kill
from .lines import Line

_MOST_UNFINISHED = 32


@dataclass(slots=True)
class Draft:
    texts: list[str]
    preserved: set[int] = field(default_factory=set)
    summaries: set[int] = field(default_factory=set)
    leads: set[int] = field(default_factory=set)
    headings: set[int] = field(default_factory=set)
    dropped: dict[int, str] = field(default_factory=dict)  # by which filter

    def open_lines(self, span: Sequence[int]) -> list[int]:
        """The positions that a rule may still drop or change."""
        preserved, dropped = self.preserved, self.dropped
        return [position for position in span if position not in preserved and position not in dropped]

    def drop(self, positions: Iterable[int], filter_id: str) -> None:
        self.dropped.update(dict.fromkeys(positions, filter_id))

    def restore_labels(self) -> None:
        """A lead comes back if the line after it stays; a heading, if any line under it does."""
        texts, dropped = self.texts, self.dropped
        labels = [lead for lead in self.leads if lead + 1 not in dropped and self._is_content(lead + 1)]
        heading = None
        for position in range(min(self.headings, default=len(texts)), len(texts)):
            if position in self.headings:
                heading = position
            elif heading is not None and position not in dropped and texts[position].strip():
                labels += [heading] * (position not in self.summaries)
                heading = None
        self._restore(labels)

    def restore_progress(self, *, failed: bool) -> None:
        """Bring back how far a run got, if it stopped short or printed only noise, and what it had not finished."""
        content = [position for position, text in enumerate(self.texts) if text.strip()]
        killed = False
        while content and content[-1] not in self.dropped and reports_kill(self.texts[content[-1]]):
            content.pop()
            killed = True
        if not content:
            return
        last = content[-1]
        # A test runner that finishes ends with its summary, and never with a test.
        if killed or last in self.leads or is_passing_test(self.texts[last]):
            self._restore([last, *self._unanswered_leads()])
        elif (failed and self.summaries.isdisjoint(content[-3:])) or all(at in self.dropped for at in content):
            self._restore([last])

    def close_gaps(self) -> None:
        """Drop the blank lines that only set dropped lines apart."""
        after_blank, cause = True, ""
        for position, text in enumerate(self.texts):
            if position in self.dropped:
                cause = self.dropped[position]
            elif text or position in self.preserved:
                after_blank, cause = not text, ""
            elif after_blank and cause:
                self.dropped[position] = cause
            else:
                after_blank = True

    def lines(self) -> list[Line]:
        preserved, dropped = self.preserved, self.dropped
        return [Line(text, at in preserved) for at, text in enumerate(self.texts) if at not in dropped]

    def droppers(self) -> list[str]:
        """The filters that dropped lines, the busiest first."""
        return [filter_id for filter_id, _ in Counter(self.dropped.values()).most_common()]

    def _is_content(self, position: int) -> bool:
        return position == len(self.texts) or bool(self.texts[position].strip())

    def _unanswered_leads(self) -> list[int]:
        """Of tests that run side by side, the one that hung has started, and no other line names it."""
        if not self.leads:
            return []
        started = {word: lead for lead in sorted(self.leads) for word in self.texts[lead].split()[-1:]}
        named = {word for at, text in enumerate(self.texts) if at not in self.leads for word in text.split()}
        return [lead for word, lead in started.items() if word not in named][-_MOST_UNFINISHED:]

    def _restore(self, positions: Iterable[int]) -> None:
        for position in positions:
            self.dropped.pop(position, None)
            self.preserved.add(position)
