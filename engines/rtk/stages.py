"""The line stages of rtk, in order: filters, dedupe, shared tracebacks, grouping, cap."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import eq

from ...config.rtk import RtkConfig
from ...filters.failures import failing_lines, near_failures, notices, shows_failure, whole_failures
from ...filters.filter import Filter, FilterInput, run_builtins
from ...filters.lines import Line, fold_repeats, joined, split_lines
from ...filters.selection import FALLBACK
from ...filters.terminal import as_displayed
from ..tools.commands import Command
from .asked import asked_lines
from .cap import cap, cap_hits, fold_similar, is_over
from .detection import Detected
from .tracebacks import fold_tracebacks, holds_frames

_LOSSLESS = frozenset({"rtk-dedup", "rtk-tracebacks"})
_FEWEST_FOR_TWO_TRACEBACKS = 12


@dataclass(frozen=True, slots=True)
class Shortened:
    text: str
    techniques: tuple[str, ...] = ()
    omitted: int = 0  # lines of the original that a reader can no longer tell
    lossy: bool = False
    droppers: tuple[str, ...] = ()  # the built-in filters that dropped lines, the busiest first


class Stages:
    """One output on its way through the stages. Most need none, so its lines are wrapped only for one that runs."""

    def __init__(self, text: str, detected: Detected, config: RtkConfig, *, failed: bool) -> None:
        self._text, self._detected, self._config, self._failed = text, detected, config, failed
        self._displayed = as_displayed(text)
        self._original = self._texts = split_lines(self._displayed)
        self._lines: list[Line] = []
        self._techniques: list[str] = []
        self._droppers: list[str] = []
        self._filters = detected.filters
        self._kinds = {item.spec.output for item in self._filters}
        self._aggressive = config.intensity == "aggressive"

    def run(self, command: Command | None, *, may_cap: bool) -> Shortened:
        """`may_cap` is false where only known noise may go."""
        full = self._config.intensity != "minimal"
        if full:
            self._filter(command)
        if "log" in self._kinds and any(map(eq, self._texts, self._texts[1:], strict=False)):
            self._step("rtk-dedup", fold_repeats(self._guarded(near_failures), self._config.deduplicate_threshold))
        if full and self._may_share_frames():
            self._step("rtk-tracebacks", fold_tracebacks(self._current()))
        if full and may_cap and "data" not in self._kinds:
            self._group_and_cap()
        return self._result()

    def _filter(self, command: Command | None) -> None:
        first, original, detected = self._filters[0], self._original, self._detected
        if not first.builtin:
            lines = first.run(self._text, aggressive=self._aggressive, spare=self._spared)
            if as_displayed(joined(lines)) != self._displayed.removesuffix("\n"):
                self._techniques.append("rtk-filter")
            self._take(lines)
        elif len(original) > 1 and (detected.relayed or any(map(self._has_work, self._filters))):
            inputs = [FilterInput(scope.filter, original, scope.span(original)) for scope in detected.scopes]
            inputs += [
                FilterInput(scope.filter, detected.bare, scope.span(detected.bare)) for scope in detected.relayed
            ]
            wanted = asked_lines(original, command, [each.filter for each in inputs])
            lines, self._droppers = run_builtins(
                original, inputs, wanted=wanted, aggressive=self._aggressive, failed=self._failed
            )
            self._step("rtk-filter", lines)

    def _has_work(self, item: Filter) -> bool:
        """Where a later stage may cut, a filter runs for the sake of the lines that it preserves."""
        may_cut = self._aggressive or item.spec.output == "log"
        return item.has_rules and (may_cut or item.rules(self._aggressive).may_change(self._displayed))

    def _spared(self, texts: Sequence[str]) -> Iterable[int]:
        """What a custom filter's limits must not cut."""
        return range(len(texts)) if self._fails_unexplained() else (*whole_failures(texts), *notices(texts))

    def _fails_unexplained(self) -> bool:
        """Its reason could be anywhere."""
        return self._failed and not shows_failure(self._displayed)

    def _may_share_frames(self) -> bool:
        enough = len(self._texts) >= _FEWEST_FOR_TWO_TRACEBACKS
        return enough and self._kinds <= {"log", "listing"} and holds_frames(self._displayed)

    def _group_and_cap(self) -> None:
        config, first = self._config, self._filters[0]
        is_log = self._kinds == {"log"} and first.id != FALLBACK
        # What a test runner's filter leaves is what the tests printed, and someone wrote those prints to read them.
        of_tests = any(item.builtin and item.spec.category == "test" for item in self._filters)
        groups = is_log and config.enable_grouping
        caps = self._aggressive or (is_log and not of_tests)
        caps = caps and is_over(len(self._texts), len(self._displayed) + 1, config)
        if not (groups or caps) or self._fails_unexplained():
            return
        if "search" in self._kinds:  # a hit may be a log's one error, but its neighbours are no detail of it
            self._step("rtk-truncate", cap_hits(self._guarded(failing_lines), config))
            return
        lines = self._guarded(whole_failures)
        if groups:
            self._step("rtk-grouping", lines := fold_similar(lines, config.grouping_threshold))
        if caps:
            self._step("rtk-truncate", cap(lines, config))

    def _current(self) -> list[Line]:
        self._lines = self._lines or [Line(text) for text in self._texts]
        return self._lines

    def _guarded(self, guard: Callable[[Sequence[str]], Iterable[int]]) -> list[Line]:
        lines = self._current()
        for position in (*notices(self._texts), *guard(self._texts)):
            lines[position].preserved = True
        return lines

    def _step(self, name: str, lines: list[Line]) -> None:
        before = self._texts
        self._take(lines)
        if self._texts != before:
            self._techniques.append(name)

    def _take(self, lines: list[Line]) -> None:
        self._lines, self._texts = lines, [line.text for line in lines]

    def _result(self) -> Shortened:
        if not self._techniques:
            return Shortened(self._text)
        text = "\n".join(self._texts) + ("\n" if self._texts and self._text.endswith("\n") else "")
        if len(text) >= len(self._text):
            return Shortened(self._text)
        omitted = max(len(self._original) - sum(line.stands_for for line in self._lines), 0)
        lossy = not _LOSSLESS.issuperset(self._techniques)
        return Shortened(text, tuple(self._techniques), omitted, lossy, tuple(self._droppers))
