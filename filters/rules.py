"""The rules of a JSON filter, compiled. Each step works on a draft, within the span of lines that is the filter's."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ..config.regex import AnyOf, compiled, encoded
from .draft import Draft
from .likeness import common_lines
from .lines import Line, Spare, fold_repeats, keep_ends, spared
from .schema import Block, Preserve, Rules
from .substitution import JAVASCRIPT, Substitution, truncated

_STDERR_LABEL = re.compile(r"^\s{0,16}(?:stderr:|(?:std)?err ?\|) ?", re.IGNORECASE)
_FEW = 10  # lines of bulk that all stay
_SAMPLE = 3  # those that stay of more


def any_line(patterns: Iterable[str]) -> AnyOf:
    return AnyOf([f"(?m){pattern}" for pattern in patterns], ignore_case=True)


class _Labeller:
    """Tells in one search a line which groups of patterns it matches, and whether it lies in a block."""

    def __init__(self, blocks: Sequence[Block], **groups: Sequence[str]) -> None:
        starts = [block.start for block in blocks]
        ends = [(number, block.end) for number, block in enumerate(blocks) if block.end]
        named = [(name, pattern) for name, patterns in groups.items() for pattern in patterns]
        self._blocks = len(blocks)
        self._ends = {position: number for position, (number, _) in enumerate(ends, len(blocks))}
        self._names = {position: name for position, (name, _) in enumerate(named, len(blocks) + len(ends))}
        self._groups = ["block", *groups]
        self._patterns = any_line([*starts, *(end for _, end in ends), *(pattern for _, pattern in named)])

    def occurs_in(self, text: str) -> bool:
        return self._patterns.search(text)

    def __call__(self, texts: Sequence[str], span: Sequence[int]) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {name: set() for name in self._groups}
        open_blocks: set[int] = set()
        which, names = self._patterns.which, self._names
        for position in span if self._patterns else ():
            hits = which(texts[position])
            hits.sort(reverse=True)  # a block ends before the next one starts
            for hit in hits:
                if hit in names:
                    found[names[hit]].add(position)
                elif hit < self._blocks:
                    open_blocks.add(hit)
                else:
                    open_blocks.discard(self._ends[hit])
            if open_blocks:
                found["block"].add(position)
        return found


class CompiledPreserve:
    def __init__(self, preserve: Preserve) -> None:
        self._label = _Labeller(preserve.blocks, error=preserve.error_patterns, summary=preserve.summary_patterns)

    def mark(self, draft: Draft, texts: Sequence[str]) -> None:
        found = self._label(texts, range(len(texts)))
        draft.preserved.update(*found.values())
        draft.summaries |= found["summary"]


class CompiledRules:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._substitutions = [Substitution(rule.pattern, rule.replacement, JAVASCRIPT) for rule in rules.replace]
        self._verdicts = [
            (any_line([rule.pattern]), any_line([rule.unless] if rule.unless else []), rule.message)
            for rule in rules.match_output
        ]
        self._label = _Labeller(
            rules.drop_blocks,
            drop=rules.drop_patterns,
            lead=rules.lead_patterns,
            heading=rules.heading_patterns,
            include=rules.include_patterns,
            collapse=rules.collapse_patterns,
            passed=rules.pass_patterns,
            count=[rules.pass_count] if rules.pass_count else [],
            bulk=rules.bulk_patterns,
            routine=rules.routine_patterns,
            **{f"start {number}": [section.start] for number, section in enumerate(rules.drop_within)},
            **{f"end {number}": [section.end] for number, section in enumerate(rules.drop_within)},
            **{f"within {number}": section.patterns for number, section in enumerate(rules.drop_within)},
        )

    def may_change(self, text: str) -> bool:
        """One search of the whole text, to spare one of each line."""
        return bool(self._substitutions) or self._label.occurs_in(text)

    def rewrite(self, draft: Draft, span: Sequence[int]) -> None:
        if not (self._substitutions or self.rules.filter_stderr):
            return
        for position in draft.open_lines(span):
            line = draft.texts[position]
            if self.rules.filter_stderr:
                line = _STDERR_LABEL.sub("", line)
            for substitute in self._substitutions:
                line = substitute(line)
            draft.texts[position] = line

    def verdict(self, draft: Draft) -> str | None:
        text = "\n".join(draft.texts) if self._verdicts else ""
        return next(
            (say for when, unless, say in self._verdicts if when.search(text) and not unless.search(text)), None
        )

    def select(self, draft: Draft, texts: Sequence[str], span: Sequence[int], filter_id: str) -> None:
        """`texts` are the draft's lines as the tool printed them, before another one put a prefix on them."""
        found = self._label(texts, span)
        draft.leads |= found["lead"]
        draft.headings |= found["heading"]
        noise = found["block"].union(found["drop"], found["lead"], found["heading"])
        noise.update(*(_within(found, number) for number in range(len(self.rules.drop_within))))
        noise.update(self._passes(texts, found["passed"] - draft.preserved, found["count"]))
        noise.update(_beyond_a_sample(found["bulk"] - draft.preserved))
        noise.update(common_lines(texts, sorted(found["routine"])))
        draft.drop(sorted(noise - draft.preserved - draft.dropped.keys()), filter_id)
        if included := found["include"] - draft.dropped.keys():
            draft.drop([position for position in draft.open_lines(span) if position not in included], filter_id)
        draft.drop(list(_seen_before(draft, found["collapse"])), filter_id)

    def _passes(self, texts: Sequence[str], passed: set[int], counts: set[int]) -> set[int]:
        """If more lines look like passes than the runner counted, tests printed some, and we cannot tell which."""
        if not (passed and counts):
            return passed
        pattern, last = compiled(self.rules.pass_count, ignore_case=True), max(counts)
        numbers = (number for at in counts for number in pattern.search(encoded(texts[at])).groups())
        counted = sum(int(number[:18]) for number in numbers if number and number.isdigit())
        return passed if sum(position < last for position in passed) <= counted else set()

    def limited(self, lines: list[Line], spare: Spare | None) -> list[Line]:
        rules = self.rules
        if rules.truncate_line_at or 0 < rules.max_lines < len(lines):
            lines = spared(lines, spare)
        if rules.truncate_line_at:
            lines = [line if line.preserved else Line(truncated(line.text, rules.truncate_line_at)) for line in lines]
        if rules.deduplicate:
            lines = fold_repeats(lines, 2, always=True)
        if 0 < rules.max_lines < len(lines):
            lines = keep_ends(lines, rules.head_lines, rules.tail_lines, always=True)
        if rules.on_empty and not any(line.text.strip() for line in lines):
            return [Line(rules.on_empty, stands_for=0)]
        return lines


def _within(found: dict[str, set[int]], number: int) -> Iterator[int]:
    """A section counts once its end has come. One that starts again before that was none."""
    starts, ends, noise = (found[f"{role} {number}"] for role in ("start", "end", "within"))
    pending: list[int] | None = None
    for position in sorted(starts | ends | noise):
        if position in starts:
            pending = []
        if pending is not None:
            pending += [position] * (position in noise)
            if position in ends and position not in starts:
                yield from pending
                pending = None


def _beyond_a_sample(bulk: set[int]) -> list[int]:
    return sorted(bulk)[_SAMPLE:] if len(bulk) > _FEW else []


def _seen_before(draft: Draft, positions: set[int]) -> Iterator[int]:
    first: dict[str, int] = {}
    for position in sorted(positions - draft.preserved - draft.dropped.keys()):
        if first.setdefault(draft.texts[position], position) != position:
            yield position
