"""The caveman stage: decides whose words may be condensed, and how far."""

from typing import get_args

from ...config.settings import CavemanConfig, CavemanIntensity
from ..model.stage import StageContext, StageResult
from ..tools.shapes import holds_diff
from . import condense, is_prose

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
        # A command's output, a read, or a result without its call may be a document that the agent will quote.
        if action and not (action.kind == "prose" and not context.failed and is_prose(text) and not holds_diff(text)):
            return None
        intensity = self._for_assistant if context.role == "assistant" else self._config.intensity
        condensed, rules = condense(text, intensity, self._config)
        return StageResult(condensed, ("caveman",), tuple(f"caveman:{rule}" for rule in rules)) if rules else None
