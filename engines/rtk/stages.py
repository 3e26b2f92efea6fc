"""The line stages of rtk, in order: filters, dedupe, grouping, cap."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import eq

from ...config.rtk import RtkConfig
from ...filters.failures import near_failures, notices, shows_failure, whole_failures
from ...filters.filter import run_builtins
from ...filters.lines import Line, fold_repeats, joined, split_lines
from ...filters.selection import FALLBACK
from ...filters.terminal import as_displayed
from .cap import cap, fold_similar, is_over
from .chains import Scope

_ENDS, _AGGRESSIVE_ENDS = 24, 16


@dataclass(frozen=True, slots=True)
class Shortened:
    text: str
    techniques: tuple[str, ...] = ()
    omitted: int = 0  # lines of the original that a reader can no longer tell
    lossy: bool = False
    droppers: tuple[str, ...] = ()  # the built-in filters that dropped lines, the busiest first


def shorten(
    text: str, scopes: Sequence[Scope], config: RtkConfig, *, failed: bool = False, may_cap: bool = True
) -> Shortened:
    """`scopes` are built-in filters, or one custom filter. `may_cap` is false where only known noise may go."""
    first = scopes[0].filter
    kinds = {scope.filter.spec.output for scope in scopes}
    if "diff" in kinds:
        return Shortened(text)
    displayed = as_displayed(text)
    original = split_lines(displayed)
    aggressive, minimal = config.intensity == "aggressive", config.intensity == "minimal"
    is_log = kinds == {"log"} and first.id != FALLBACK
    filters = not minimal and (not first.builtin or any(scope.filter.has_rules for scope in scopes))
    groups = is_log and config.enable_grouping and may_cap and not minimal
    caps = may_cap and not minimal and "data" not in kinds and (is_log or aggressive)
    caps = caps and is_over(len(original), len(text) + 1, config.max_lines_per_result, config.max_chars_per_result)
    if not (filters or groups or caps or _has_repeats(original)):
        return Shortened(text)

    techniques: list[str] = []
    droppers: list[str] = []
    if minimal:
        lines = [Line(line) for line in original]
    elif first.builtin:
        spans = {scope.filter: scope.span(original) for scope in scopes}
        lines, droppers = run_builtins(original, spans, aggressive=aggressive, failed=failed)
    else:
        lines = first.run(text, aggressive=aggressive)
    if filters and (joined(lines) if first.builtin else as_displayed(joined(lines))) != displayed.removesuffix("\n"):
        techniques.append("rtk-filter")
    # A search hit that quotes an error is source text, not a failure of the search.
    guards_failures = "search" not in kinds and (first.builtin or minimal)

    def step(name: str, guard: Callable[[list[str]], Iterable[int]], stage: Callable[[], list[Line]]) -> list[Line]:
        texts = [line.text for line in lines]
        for position in (*notices(texts), *(guard(texts) if guards_failures else ())):
            lines[position].preserved = True
        result = stage()
        if result != lines:
            techniques.append(name)
        return result

    if "log" in kinds and _has_repeats([line.text for line in lines]):
        lines = step("rtk-dedup", near_failures, lambda: fold_repeats(lines, config.deduplicate_threshold))
    if (groups or caps) and failed and not shows_failure(displayed):
        groups = caps = False  # its reason could be anywhere
    if groups:
        lines = step("rtk-grouping", whole_failures, lambda: fold_similar(lines, config.grouping_threshold))
    if caps:
        limits = config.max_lines_per_result, config.max_chars_per_result, _AGGRESSIVE_ENDS if aggressive else _ENDS
        lines = step("rtk-truncate", (lambda _: ()) if groups else whole_failures, lambda: cap(lines, *limits))

    result = joined(lines) + ("\n" if lines and text.endswith("\n") else "")
    if not techniques or len(result) >= len(text):
        return Shortened(text)
    omitted = max(len(original) - sum(line.stands_for for line in lines), 0)
    return Shortened(result, tuple(techniques), omitted, techniques != ["rtk-dedup"], tuple(droppers))


def _has_repeats(texts: Sequence[str]) -> bool:
    return any(map(eq, texts, texts[1:], strict=False))
