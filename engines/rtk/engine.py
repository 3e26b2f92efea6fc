"""The rtk stage: recognise a command's output, shorten it, and say what went and how to see it."""

import re
from dataclasses import replace

from ...config.rtk import RtkConfig
from ...filters.failures import shows_failure
from ...filters.filter import Filter
from ...filters.lines import NOTE_START, Line, fold_repeats, joined, with_note
from ...filters.selection import FALLBACK, Catalogue
from ..model.stage import StageContext, StageResult
from ..tools.actions import Action, shell_action
from ..tools.shapes import holds_diff, is_json
from .code_blocks import trim_code_blocks
from .detection import Detected, Detector
from .retention import retained
from .stages import Shortened, Stages
from .way_back import account, way_to_all, way_to_part

_PROMPT = re.compile(r"\$ ([^\n]+)\n")
# A line costs some 300 bytes while the stages work on it, so a larger result passes as it is.
_MOST_LINES, _MOST_CHARACTERS = 100_000, 8 << 20
_FEWEST_FOR_A_GUESS = 10  # lines of noise; fewer may be a quotation
_LEAST_CUT = 40  # characters; less cannot pay for a note


class Rtk:
    def __init__(self, config: RtkConfig, catalogue: Catalogue) -> None:
        self._config = config
        self._catalogue = catalogue
        self._detect = Detector(catalogue, config)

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
        text = with_note(text, f"{what} removed from code blocks")
        return replace(change, text=text, techniques=techniques, rules=change.rules + rules, lossy=True)

    def _output(self, text: str, action: Action, context: StageContext) -> StageResult | None:
        if len(text) > _MOST_CHARACTERS or (len(text) > _MOST_LINES and text.count("\n") > _MOST_LINES):
            return None
        detected = self._detect(text, action)
        if detected is None or _is_shortened(text):
            return None
        first = detected.filters[0]
        # Even a note of repeated lines would break JSON.
        if self._leaves_alone(detected) or (first.builtin and is_json(text)):
            return StageResult(text, filter_id=first.id)
        result = self._shortened(text, detected, action, context)
        if detected.guessed and (result.omitted < _FEWEST_FOR_A_GUESS or not result.droppers):
            if not (detected := self._detect.fallback(action)):
                return None
            result = self._shortened(text, detected, action, context)
        return self._marked(text, result, detected, action, context)

    def _leaves_alone(self, detected: Detected) -> bool:
        """No stage touches a diff, and only the `aggressive` cap touches a search or a listing."""
        if any(item.spec.output == "diff" for item in detected.filters):
            return True
        idle = all(item.builtin and item.spec.category == "shell" and not item.has_rules for item in detected.filters)
        return idle and not detected.relayed and self._config.intensity != "aggressive"

    def _shortened(self, text: str, detected: Detected, action: Action, context: StageContext) -> Shortened:
        filters = detected.filters
        # Without a command the caller is a program or the playground, which has the original.
        no_command = not action.command and context.repeatable and all(item.spec.repeatable for item in filters)
        recoverable = no_command or bool(way_to_all(filters, action, context))
        if not recoverable and self._retains(text, context):
            recoverable = len(text.encode(errors="replace")) <= self._config.raw_output_max_bytes
        may_cap = recoverable and self._all_recognised(action, filters) and (filters[0].builtin or not is_json(text))
        return Stages(text, detected, self._config, failed=context.failed).run(action.command, may_cap=may_cap)

    def _marked(
        self, text: str, result: Shortened, detected: Detected, action: Action, context: StageContext
    ) -> StageResult:
        droppers = [self._catalogue.by_id[name] for name in result.droppers]
        own = [item for item in droppers if item in detected.filters]
        chosen = next(iter(own or [item for item in detected.filters if item.id != FALLBACK] or droppers), None)
        chosen = chosen or detected.filters[0]
        if not result.techniques or (result.lossy and chosen.builtin and len(text) - len(result.text) < _LEAST_CUT):
            return StageResult(text, filter_id=chosen.id)
        raw = retained(text, self._config.raw_output_max_bytes) if self._retains(text, context) else None
        marked = result.text
        if result.lossy or raw:
            way = way_to_all([chosen], action, context) or way_to_part(chosen, action.command, self._catalogue)
            marked = with_note(marked, account((droppers or [chosen])[0], result, raw, way))
        rules = tuple(f"{chosen.id}:{technique.removeprefix('rtk-')}" for technique in result.techniques)
        return StageResult(marked, result.techniques, rules, chosen.id, result.lossy, raw)

    def _retains(self, text: str, context: StageContext) -> bool:
        retention = self._config.raw_output_retention
        return retention == "always" or (retention == "failures" and (context.failed or shows_failure(text)))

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
