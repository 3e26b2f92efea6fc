"""The caveman stage: decides whose words may be condensed, and how far."""

from dataclasses import replace
from typing import get_args

from ...config.settings import CavemanConfig, CavemanIntensity
from ...filters.lines import with_note
from ..model.stage import StageContext, StageResult
from ..tools.shapes import holds_diff
from . import condense, is_prose

_CONDENSED = "wording condensed; repeat the call for the exact text"
_ORDER: tuple[CavemanIntensity, ...] = get_args(CavemanIntensity)


class Caveman:
    def __init__(self, config: CavemanConfig) -> None:
        self._config = config
        self._for_assistant: CavemanIntensity = _ORDER[
            min(map(_ORDER.index, (config.intensity, config.assistant_intensity)))
        ]

    def __call__(self, text: str, context: StageContext) -> StageResult | None:
        action = context.action
        if ("tool" if action else context.role) not in self._config.compress_roles:
            return None
        if action:
            return self._report(text) if action.kind == "prose" and not (context.failed or action.polls) else None
        if context.role != "assistant":
            return self._condensed(text, self._config.intensity)
        return self._condensed(text, self._for_assistant) if context.beside_call and _is_remark(text) else None

    def _report(self, text: str) -> StageResult | None:
        """A fetched page or a sub-agent's report, from which the model may have to copy."""
        change = self._condensed(text, self._config.intensity) if is_prose(text) and not holds_diff(text) else None
        return change and replace(change, text=with_note(change.text, _CONDENSED), lossy=True)

    def _condensed(self, text: str, intensity: CavemanIntensity) -> StageResult | None:
        condensed, rules = condense(text, intensity, self._config)
        return StageResult(condensed, ("caveman",), tuple(f"caveman:{rule}" for rule in rules)) if rules else None


def _is_remark(text: str) -> bool:
    """One paragraph that introduces nothing. Anything more may be a draft, which a later turn will copy."""
    return "\n" not in text.strip() and ": " not in text.rstrip()
