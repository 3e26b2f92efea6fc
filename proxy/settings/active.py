"""The settings, combos and filters in force, kept in step with the store and the filter files."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any, Literal, cast

from ...config.cache import CacheConfig
from ...config.combos import Combo
from ...config.errors import InvalidInput, Refusal
from ...config.files import write_atomically
from ...config.model import Json, merged
from ...config.options import Startup
from ...config.saved import usable_combos, usable_settings
from ...config.settings import MODES, Mode, Settings
from ...engines.pipeline.policy import CachePrices, Policy
from ...filters.importing import ImportReport, install_toml, installed_file
from ...filters.loading import builtin_catalogue, file_stamps, load_filters
from ...filters.selection import Catalogue
from ..store import key_value
from ..store.database import Database, StoreError

log = logging.getLogger("tersely")

PlanSource = Literal["off", "request-header", "combo", "auto-trigger", "default"]
_INSTALLED = "filters.toml"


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
        self.settings = self._unsaved = Settings.parse(startup.options.compression)
        self.saved_settings: Json = {}
        self.ignored: list[str] = []  # saved values that are not valid, and why
        self.combos: dict[str, Combo] = {}
        self.catalogue: Catalogue = builtin_catalogue()
        self._startup = startup
        self._options = startup.options
        self._database = database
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
        async with self._changing:
            await self._refresh()
            self._check(self.settings.with_changes(changes))
            saved = merged(self.saved_settings, changes)
            await key_value.put(self._database, key_value.COMPRESSION, {key: saved[key] for key in changes})
            await self._refresh()
        return self.settings

    async def save_combo(self, combo: Combo) -> None:
        self._options.check_combo(combo)
        self._check(combo.applied_to(self.settings))
        await key_value.put(self._database, key_value.COMBOS, {combo.combo: combo.model_dump(exclude_none=True)})
        await self.refresh()

    async def delete_combo(self, name: str) -> None:
        await self.refresh()
        if not (self._stored and name in self._stored[key_value.COMBOS]):
            self.combo(name)
            raise InvalidInput(f"the combo {name} stands in the config file; remove it there")
        await key_value.delete(self._database, key_value.COMBOS, name)
        await self.refresh()

    def combo(self, name: str) -> Combo:
        if name not in self.combos:
            raise Refusal(404, f"there is no combo named {name!r}")
        return self.combos[name]

    async def install_filters(self, content: str, *, overwrite: bool) -> ImportReport:
        async with self._changing:
            await self._refresh()
            try:
                report = await self._install(content, overwrite)
            except OSError as error:
                raise Refusal(503, f"the filter file cannot be written: {error.strerror}") from error
            await self._refresh()
        return report

    async def _install(self, content: str, overwrite: bool) -> ImportReport:
        path = installed_file(self._options.data_dir)
        before = path.read_bytes() if path.exists() else None
        report = await asyncio.to_thread(install_toml, content, self._options.data_dir, overwrite=overwrite)
        try:
            if self._options.database_url:
                await key_value.put(self._database, key_value.FILTERS, {_INSTALLED: content})
        except StoreError:  # this machine must not differ from the others
            if before is None:
                path.unlink()
            else:
                write_atomically(path, before)
            raise
        return report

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

    def _adopt(self, stored: dict[str, Json]) -> None:
        shared = stored[key_value.FILTERS].get(_INSTALLED)
        if isinstance(shared, str) and not (self._stored and shared == self._stored[key_value.FILTERS].get(_INSTALLED)):
            self._copy_shared_filters(shared.encode())
        self.saved_settings, self.ignored = usable_settings(stored[key_value.COMPRESSION], self._unsaved, self._check)
        self.settings = self._unsaved.with_changes(self.saved_settings)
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

    def _copy_shared_filters(self, content: bytes) -> None:
        path = installed_file(self._options.data_dir)
        try:
            if (before := path.read_bytes() if path.exists() else None) != content:
                if before is not None:
                    write_atomically(path.with_name(f"{path.name}.bak"), before)
                write_atomically(path, content)
        except OSError as error:
            log.warning("the filters that another machine installed are not used here: %s", error)

    def _filter_sources(self, settings: Settings) -> tuple[bool, bool]:
        rtk = settings.rtk_config
        return rtk.custom_filters_enabled, rtk.trust_project_filters or self._startup.trusts_project

    def _load_filters(self, settings: Settings) -> Catalogue:
        custom, trust = self._filter_sources(settings)
        return load_filters(self._options.data_dir, self._options.project, trust=trust) if custom else load_filters()
