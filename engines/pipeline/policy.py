"""Settings and filters, turned once into the stages of each mode."""

from dataclasses import dataclass
from typing import NamedTuple

from ...config.regex import AnyOf, command_pattern
from ...config.settings import AgingConfig, Mode, Settings, Step
from ...filters.selection import Catalogue
from ..caveman.engine import Caveman
from ..model.stage import Stage
from ..rtk.engine import Rtk
from ..tools.actions import Action

GUTTER_FILTER = "read-gutter"  # among `disabledFilters`, it keeps every line's number
_HIGHEST = {"rtk": "aggressive", "caveman": "ultra"}


@dataclass(frozen=True, slots=True)
class ModeStages:
    """What one mode does besides `fold`."""

    stages: tuple[Stage, ...]
    ages: bool


class CachePrices(NamedTuple):
    """A model's, as shares of its input price."""

    read: float
    write: float


_USUAL_PRICES = CachePrices(AgingConfig().cache_read_price, AgingConfig().cache_write_price)


class Policy:
    """All that decides what is sent, but the conversation. Results are memoised by a policy's identity."""

    def __init__(
        self, settings: Settings, catalogue: Catalogue, *, history_stays: bool = True, prices: CachePrices | None = None
    ) -> None:
        """`history_stays` is false where the provider may drop old results, so that nothing may point at them."""
        self.settings = settings if settings.enabled else settings.in_mode("off")
        self.catalogue = catalogue
        self.prices = prices
        modes: list[Mode] = [self.settings.default_mode]
        if self.settings.auto_trigger_tokens:
            modes.append(self.settings.auto_trigger_mode)
        self.modes = {mode: self._stages(mode) for mode in modes}
        self.is_off = set(modes) == {"off"}
        self.ages = any(stages.ages for stages in self.modes.values())
        self.refers = history_stays and settings.fold_config.references and not self.is_off
        self.thins = settings.fold_config.gutters and GUTTER_FILTER not in settings.rtk_config.disabled_filters
        self._excluded_tools = {name.lower() for name in settings.exclude_tools}
        self._excluded_commands = AnyOf([command_pattern(c) for c in settings.exclude_commands], ignore_case=True)

    @property
    def cache_prices(self) -> CachePrices:
        """Each as the user has set it, else as the model has it, else the usual one."""
        config, known = self.settings.aging_config, self.prices or _USUAL_PRICES
        read = known.read if config.cache_read_price == _USUAL_PRICES.read else config.cache_read_price
        write = known.write if config.cache_write_price == _USUAL_PRICES.write else config.cache_write_price
        return CachePrices(read, write)

    def excludes(self, action: Action) -> bool:
        if action.tool.lower() in self._excluded_tools:
            return True
        if not (self._excluded_commands and action.command):
            return False
        spellings = (action.script, *action.command.parts, *(written for _, written in action.command.origin.commands))
        return any(map(self._excluded_commands.search, spellings))

    def _stages(self, mode: Mode) -> ModeStages:
        settings = self.settings
        steps = {"rtk": [Step(engine="rtk")], "standard": [Step(engine="caveman")]}.get(mode, [])
        if mode in ("stacked", "aggressive"):
            steps = settings.stacked_pipeline
        stages = []
        for step in steps:
            changes = step.changes() | ({"intensity": _HIGHEST[step.engine]} if mode == "aggressive" else {})
            if step.engine == "rtk" and (rtk := settings.rtk_config.with_changes(changes)).enabled:
                stages.append(Stage("rtk", Rtk(rtk, self.catalogue)))
            elif step.engine == "caveman" and (caveman := settings.caveman_config.with_changes(changes)).enabled:
                stages.append(Stage("caveman", Caveman(caveman)))
        return ModeStages(tuple(stages), ages=mode == "aggressive" and settings.aging_config.enabled)
