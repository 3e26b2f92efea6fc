"""Changes `toolsConfig.hide`, in the settings or in a combo."""

from collections.abc import Sequence

from ...config.errors import InvalidInput
from ...config.model import Report
from ...config.tools import ToolsConfig
from ..settings.active import ActiveSettings
from ..store.database import Database
from ..telemetry.tool_names import fewest_globs, matcher
from ..telemetry.tool_report import stored_tools


class Hidden(Report):
    hide: list[str]


def tools_config(active: ActiveSettings, combo: str | None) -> ToolsConfig:
    return (active.combo(combo).applied_to(active.settings) if combo else active.settings).tools_config


async def hide(active: ActiveSettings, globs: Sequence[str], combo: str | None) -> Hidden:
    return await _save(active, [*tools_config(active, combo).hide, *globs], combo)


async def show(active: ActiveSettings, database: Database, globs: Sequence[str], combo: str | None) -> Hidden:
    """A wider glob gives way to narrower ones, for the other tools that it is known to hide."""
    before, is_wanted = tools_config(active, combo).hide, matcher(globs)
    known = {tool.name: tool.server for tool in await stored_tools(database)}
    wanted = {*filter(is_wanted, known), *globs}
    after = []
    for glob in before:
        if glob in globs or is_wanted(glob):
            continue
        matches = matcher([glob])
        if any(map(matches, wanted)):
            rest = {name: server for name, server in known.items() if matches(name) and name not in wanted}
            after += fewest_globs(rest, (known.keys() | wanted) - rest.keys())
        else:
            after.append(glob)
    if after == before:
        raise InvalidInput(f"nothing that is hidden matches {', '.join(globs)}")
    return await _save(active, after, combo)


async def _save(active: ActiveSettings, globs: list[str], combo: str | None) -> Hidden:
    globs = [*dict.fromkeys(globs)]
    changes = {"toolsConfig": {"hide": globs}}
    if combo:
        known = active.combo(combo)
        await active.save_combo(known.with_changes({"compression": changes}), known.revision)
    else:
        await active.change_settings(changes)
    return Hidden(hide=globs)
