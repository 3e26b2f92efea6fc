"""The settings, combos and filters in force, kept in step with the store and the filter files."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal, cast

from ...config.cache import CacheConfig
from ...config.combos import Combo
from ...config.errors import InvalidInput, Refusal
from ...config.model import Json
from ...config.options import Startup
from ...config.saved import changed, usable_combos, usable_settings
from ...config.settings import MODES, Mode, Settings
from ...engines.pipeline.policy import CachePrices, Policy
from ...filters.importing import ImportReport
from ...filters.loading import builtin_catalogue, file_stamps, load_filters
from ...filters.selection import Catalogue
from ..store import key_value
from ..store.database import Database
from .installed import SHARED_AS, InstalledFilters
from .names import unknown_names

log = logging.getLogger("tersely")

PlanSource = Literal["off", "request-header", "combo", "auto-trigger", "default"]


@dataclass(frozen=True, slots=True)
class Plan:
    policy: Policy
    source: PlanSource  # `default` becomes `auto-trigger` once the conversation has passed the trigger

    @property
    def modes(self) -> set[Mode]:
        settings = self.policy.settings
        return {
            settings.default_mode,
            settings.auto_trigger_mode if settings.auto_trigger_tokens else settings.default_mode,
        }


class ActiveSettings:
    def __init__(self, startup: Startup, database: Database) -> None:
        self.settings = self.unsaved_settings = Settings.parse(startup.options.compression)
        self.saved_settings: Json = {}
        self.ignored: list[str] = []  # saved values that are not valid, and why
        self.combos: dict[str, Combo] = {}
        self.catalogue: Catalogue = builtin_catalogue()
        self._startup = startup
        self._options = startup.options
        self._database = database
        self._installed = InstalledFilters(startup.options, database)
        self._stored: dict[str, Json] | None = None
        self._files: Any = None
        self._plans: dict[tuple[str, str, bool, CachePrices | None], Plan] = {}
        self._policies: dict[tuple[str, bool, CachePrices | None], Policy] = {}
        self._changing = asyncio.Lock()
        for settings in (self.settings, *(combo.applied_to(self.settings) for combo in self._options.combos)):
            self._check(settings)

    def plan(
        self, header: str, combo: Combo | None, *, history_stays: bool = True, prices: CachePrices | None = None
    ) -> Plan:
        key = header, combo.combo if combo else "", history_stays, prices
        if (plan := self._plans.get(key)) is None:
            settings, source = self._chosen(header, combo)
            plan = self._plans[key] = Plan(self.policy(settings, history_stays=history_stays, prices=prices), source)
        return plan

    def policy(self, settings: Settings, *, history_stays: bool = True, prices: CachePrices | None = None) -> Policy:
        """Equal settings share a policy, and so what is memoised under it."""
        key = settings.model_dump_json(), history_stays, prices
        if key not in self._policies:
            self._policies[key] = Policy(
                settings, self.catalogue_for(settings), history_stays=history_stays, prices=prices
            )
        return self._policies[key]

    def catalogue_for(self, settings: Settings) -> Catalogue:
        wanted = self._filter_sources(settings)
        return self.catalogue if wanted == self._filter_sources(self.settings) else self._load_filters(settings)

    def _chosen(self, header: str, combo: Combo | None) -> tuple[Settings, PlanSource]:
        if not self.settings.enabled:
            return self.settings, "off"
        combo = combo and self.combos.get(combo.combo, combo)  # it may have changed while the body was read
        own = combo.applied_to(self.settings) if combo else self.settings
        if header.lower() in MODES:
            return own.in_mode(cast(Mode, header.lower())), "request-header"
        if header in self.combos:
            return self.combos[header].applied_to(self.settings), "request-header"
        if header:
            raise Refusal(400, f"x-tersely-compression must name a combo or a mode ({', '.join(MODES)})")
        return own, "combo" if combo and combo.compression else "default"

    def cache_config(self, combo_name: str) -> CacheConfig | None:
        """The one in force for a combo's requests, or for those without one. None while compression is off."""
        plan = self.plan("", self.combos.get(combo_name))
        return None if plan.source == "off" or (plan.modes == {"off"}) else plan.policy.settings.cache_config

    async def refresh(self) -> None:
        async with self._changing:
            await self._refresh()

    async def change_settings(self, changes: Json) -> Settings:
        async with self._change():
            saved = changed(self.saved_settings, changes)
            await self._check_new(self.unsaved_settings.with_changes(saved), self.settings, self.unsaved_settings)
            await key_value.put(
                self._database, key_value.COMPRESSION, {key: saved[key] for key in saved if key in changes}
            )
            for key in changes.keys() - saved:
                await key_value.delete(self._database, key_value.COMPRESSION, key)
        return self.settings

    async def forget_settings(self) -> Settings:
        """Also those that are ignored."""
        async with self._change():
            for key in await key_value.read(self._database, key_value.COMPRESSION):
                await key_value.delete(self._database, key_value.COMPRESSION, key)
        return self.settings

    async def save_combo(self, combo: Combo, revision: str | None = None) -> None:
        self._options.check_combo(combo)
        async with self._change():
            self._check_revision(combo.combo, revision)
            before = self.combos.get(combo.combo, Combo(combo=combo.combo)).applied_to(self.settings)
            await self._check_new(combo.applied_to(self.settings), before, self.settings)
            await key_value.put(self._database, key_value.COMBOS, {combo.combo: combo.model_dump(exclude_none=True)})

    async def delete_combo(self, name: str, revision: str | None = None) -> None:
        async with self._change():
            self._check_revision(name, revision)
            if not (self._stored and name in self._stored[key_value.COMBOS]):
                self.combo(name)
                raise InvalidInput(f"the combo {name} stands in the config file; remove it there")
            await key_value.delete(self._database, key_value.COMBOS, name)

    def combo(self, name: str) -> Combo:
        if name not in self.combos:
            raise Refusal(404, f"there is no combo named {name!r}")
        return self.combos[name]

    async def install_filters(self, content: str, *, overwrite: bool) -> ImportReport:
        async with self._change():
            return await self._installed.install(content, overwrite=overwrite)

    async def add_filters(self, content: str, *, overwrite: bool) -> ImportReport:
        async with self._change():
            return await self._installed.add(content, overwrite=overwrite)

    async def remove_filter(self, filter_id: str) -> None:
        async with self._change():
            await self._installed.remove(filter_id)

    @property
    def installed_filters(self) -> list[str]:
        return [item.id for item in self.catalogue.custom if item.path == str(self._installed.path)]

    @contextlib.asynccontextmanager
    async def _change(self) -> AsyncIterator[None]:
        """One at a time, on top of what is stored now, and in force when it ends."""
        async with self._changing:
            await self._refresh()
            yield
            await self._refresh()

    async def _refresh(self) -> None:
        stored = await key_value.read_all(self._database)
        if stored != self._stored:
            self._adopt(stored)
        files = self._filter_sources(self.settings), file_stamps(self._options.data_dir, self._options.project)
        if files != self._files:
            catalogue = await asyncio.to_thread(self._load_filters, self.settings)
            self.catalogue, self._files, self._plans, self._policies = catalogue, files, {}, {}
            for problem in catalogue.diagnostics:
                log.warning("%s: %s", problem.path, problem.message)
            for unknown in unknown_names(self.settings, catalogue):
                log.warning("%s", unknown)

    def _adopt(self, stored: dict[str, Json]) -> None:
        shared = stored[key_value.FILTERS].get(SHARED_AS)
        if isinstance(shared, str) and not (self._stored and shared == self._stored[key_value.FILTERS].get(SHARED_AS)):
            self._installed.copy_shared(shared.encode())
        self.saved_settings, self.ignored = usable_settings(
            stored[key_value.COMPRESSION], self.unsaved_settings, self._check
        )
        self.settings = self.unsaved_settings.with_changes(self.saved_settings)
        saved_combos, problems = usable_combos(stored[key_value.COMBOS], self.settings, self._check)
        self.combos = {combo.combo: combo for combo in (*self._options.combos, *saved_combos)}
        self.ignored += problems
        for problem in self.ignored:
            log.warning("%s", problem)
        self._stored, self._plans, self._policies = stored, {}, {}

    def _check(self, settings: Settings) -> None:
        """Raise InvalidInput for what is valid value by value, but would fail a request."""
        try:
            Policy(settings.in_mode("off"), self.catalogue)
        except InvalidInput as error:
            raise InvalidInput(f"excludeCommands: {error}") from error

    async def _check_new(self, settings: Settings, *before: Settings) -> None:
        self._check(settings)
        catalogue = await asyncio.to_thread(self.catalogue_for, settings)
        if problem := next(unknown_names(settings, catalogue, *before), None):
            raise InvalidInput(problem)

    def _check_revision(self, name: str, revision: str | None) -> None:
        if revision is not None and revision != self.combo(name).revision:
            raise Refusal(409, f"the combo {name} was changed since it was read")

    def _filter_sources(self, settings: Settings) -> tuple[bool, bool]:
        rtk = settings.rtk_config
        return rtk.custom_filters_enabled, rtk.trust_project_filters or self._startup.trusts_project

    def _load_filters(self, settings: Settings) -> Catalogue:
        custom, trust = self._filter_sources(settings)
        return load_filters(self._options.data_dir, self._options.project, trust=trust) if custom else load_filters()
