"""The rtk stage: recognise a command's output, shorten it, and say what went and how to see it."""

import re
from dataclasses import replace

from ...config.rtk import RtkConfig
from ...filters.failures import shows_failure
from ...filters.filter import Filter
from ...filters.lines import NOTE_START, Line, fold_repeats, joined, note, plural
from ...filters.selection import Catalogue
from ..model.raw_output import RawOutput
from ..model.stage import StageContext, StageResult
from ..tools.actions import Action, shell_action
from ..tools.shapes import holds_diff, is_json
from . import detection
from .chains import scopes_of
from .code_blocks import trim_code_blocks
from .retention import retained
from .stages import Shortened, shorten

_PROMPT = re.compile(r"\$ ([^\n]+)\n")
_LEAST_CUT = 40  # characters; less cannot pay for a note


class Rtk:
    def __init__(self, config: RtkConfig, catalogue: Catalogue) -> None:
        self._config = config
        self._catalogue = catalogue

    def __call__(self, text: str, context: StageContext) -> StageResult | None:
        config, action = self._config, context.action
        if action is None:
            return self._assistant_text(text) if context.role == "assistant" else None
        if not action.command and action.kind in ("shell", "unknown") and (prompt := _PROMPT.match(text)):
            action = shell_action(prompt[1]) if action.kind == "shell" or not action.tool else action
        change = self._output(text, action, context) if config.apply_to_tool_results else None
        if config.apply_to_code_blocks and not action.shows_source and action.kind != "search":
            change = self._code_blocks(change or StageResult(text))
        return change

    def _assistant_text(self, text: str) -> StageResult | None:
        change = self._code_blocks(StageResult(text)) if self._config.apply_to_code_blocks else None
        if not self._config.apply_to_assistant_messages or holds_diff(text):
            return change
        change = change or StageResult(text)
        lines, fenced = [], False
        for line in change.text.split("\n"):
            fenced ^= line.lstrip().startswith("```")
            lines.append(Line(line, preserved=fenced))
        folded = joined(fold_repeats(lines, self._config.deduplicate_threshold))
        return change if folded == change.text else replace(change, text=folded, techniques=("rtk-dedup",))

    def _code_blocks(self, change: StageResult) -> StageResult:
        text, rules = trim_code_blocks(change.text, self._config)
        if not rules:
            return change
        what = "comments and blank lines" if "rtk:code-strip" in rules else "blank lines"
        techniques = (*change.techniques, "rtk-code-strip")
        text = _with_note(text, f"{what} removed from code blocks")
        return replace(change, text=text, techniques=techniques, rules=change.rules + rules, lossy=True)

    def _output(self, text: str, action: Action, context: StageContext) -> StageResult | None:
        config = self._config
        candidates = detection.candidates(text, action, self._catalogue, config)
        if not candidates or _is_shortened(text):
            return None
        if candidates[0].builtin and is_json(text):  # even a note of repeated lines would break it
            return StageResult(text, filter_id=candidates[0].id)
        retention = config.raw_output_retention
        retains = retention == "always" or (retention == "failures" and (context.failed or shows_failure(text)))
        repeatable = context.repeatable and all(item.spec.repeatable for item in candidates)
        recoverable = repeatable or (retains and len(text.encode(errors="replace")) <= config.raw_output_max_bytes)
        may_cap = recoverable and self._all_recognised(action, candidates) and not is_json(text)
        scopes = scopes_of(candidates, action.command, self._catalogue)
        result = shorten(text, scopes, config, failed=context.failed, may_cap=may_cap)
        chosen = self._catalogue.by_id[result.droppers[0]] if result.droppers else candidates[0]
        if not result.techniques or (result.lossy and chosen.builtin and len(text) - len(result.text) < _LEAST_CUT):
            return StageResult(text, filter_id=chosen.id)
        raw = retained(text, config.raw_output_max_bytes) if retains else None
        marked = (
            _with_note(result.text, _account(chosen, result, raw, repeatable)) if result.lossy or raw else result.text
        )
        rules = tuple(f"{chosen.id}:{technique.removeprefix('rtk-')}" for technique in result.techniques)
        return StageResult(marked, result.techniques, rules, chosen.id, result.lossy, raw)

    def _all_recognised(self, action: Action, candidates: list[Filter]) -> bool:
        """A chain's output is a log only if each command that prints is known to print one."""
        command = action.command
        if not command or self._config.intensity == "aggressive" or not candidates[0].builtin:
            return not action.shows_source
        if not action.only("run"):
            return False
        commands = command.origin.commands
        return len(commands) == 1 or all(
            any(item.spec.output == "log" for item in self._catalogue.named_by(each)) for each in commands
        )


def _is_shortened(text: str) -> bool:
    """Whether it ends in our note, as the output of `tersely compress` does."""
    return text[-400:].rstrip("\n").rpartition("\n")[2].startswith(NOTE_START)


def _account(chosen: Filter, result: Shortened, raw: RawOutput | None, repeatable: bool) -> str:
    what = "routine output" if len(result.droppers) > 1 else chosen.spec.omits
    if "rtk-filter" not in result.techniques or {"rtk-truncate", "rtk-grouping"} & set(result.techniques):
        what = "output"
    account = f"{plural(result.omitted, 'line')} of {what} omitted" if result.omitted else "lines shortened"
    if raw and (raw.whole or not repeatable):
        return f"{account}; see {'all' if raw.whole else 'the start'} with `tersely raw {raw.id}`"
    if raw:
        return f"{account}; repeat the command to see all, or see the start with `tersely raw {raw.id}`"
    return f"{account}; repeat the command to see all" if repeatable else account


def _with_note(text: str, message: str) -> str:
    body = text.rstrip("\n")
    return f"{body}\n" * bool(body) + note(message) + "\n" * text.endswith("\n")
