"""Gemini CLI. Each way to log in has a variable for its base URL, and the environment beats its dotenv file."""

import sys
from functools import reduce
from pathlib import Path

from .....config.errors import UserError
from .....config.model import Json, merged
from ..apis import CODE_ASSIST, GEMINI, VERTEX, Api, vertex_origin
from ..lasting import Addition, Proxy, as_exports, as_json
from ..launch import Launch
from ..routes import Unclear, host_label, key_among_headers
from ..their_files import in_dotenvs, read_json, table

PACKAGE = "@google/gemini-cli"

_KEY_LOGIN, _HEADERS = "gemini-api-key", "GEMINI_CLI_CUSTOM_HEADERS"
_LOGINS = {
    _KEY_LOGIN: GEMINI,
    "gateway": GEMINI,
    "oauth-personal": CODE_ASSIST,
    "compute-default-credentials": CODE_ASSIST,
    "vertex-ai": VERTEX,
}
_URLS = {GEMINI: "GOOGLE_GEMINI_BASE_URL", CODE_ASSIST: "CODE_ASSIST_ENDPOINT", VERTEX: "GOOGLE_VERTEX_BASE_URL"}
_SYSTEM = {"darwin": "/Library/Application Support/GeminiCli", "win32": "C:/ProgramData/gemini-cli"}


def point(launch: Launch) -> None:
    settings, routes = _settings(launch), launch.routes
    _check_no_container(launch, settings)
    if not (login := _selected(settings) or _implied(launch)):
        raise UserError("Gemini CLI has no login yet; run it once by itself, or set GEMINI_API_KEY")
    api = _api(login)
    routes.only(api, f"Gemini CLI with the login {login}")
    route = routes.open(api, routes.choose(api, lambda: _own_url(launch, api)))
    launch.env[_URLS[api]] = route.url
    if not _selected(settings):  # or it would take our base URL for a gateway, and refuse that
        launch.env["GEMINI_CLI_AUTH_OVERRIDE"] = login
    if route.key and api is GEMINI:
        launch.env["GEMINI_API_KEY"] = route.key
    elif route.key:
        launch.env |= key_among_headers(route.key, _HEADERS, _variable(launch, _HEADERS), ",")


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    """Variables, since it reads its own dotenv file only in a trusted folder that has none."""
    selected = _selected(_settings(launch))
    api = _api(login := selected or _implied(launch) or _KEY_LOGIN)
    variables = {_URLS[api]: proxy.base_url(api)} | key_among_headers(
        proxy.key, _HEADERS, _variable(launch, _HEADERS), ","
    )
    choice = as_json("~/.gemini/settings.json", {"security": {"auth": {"selectedType": login}}})
    return [as_exports(variables), *([] if selected else [choice])]


def _home(launch: Launch) -> Path:
    return launch.folder("GEMINI_CLI_HOME", launch.home)


def _settings(launch: Launch) -> Json:
    default = Path(_SYSTEM.get(sys.platform, "/etc/gemini-cli")) / "settings.json"
    system = launch.folder("GEMINI_CLI_SYSTEM_SETTINGS_PATH", default)
    defaults = launch.folder("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system.with_name("system-defaults.json"))
    paths = (defaults, *(each / ".gemini/settings.json" for each in (_home(launch), Path.cwd())), system)
    return reduce(merged, map(read_json, paths))


def _selected(settings: Json) -> str:
    return str(table(settings, "security", "auth").get("selectedType") or "")


def _implied(launch: Launch) -> str:
    for name, login in (("GOOGLE_GENAI_USE_GCA", "oauth-personal"), ("GOOGLE_GENAI_USE_VERTEXAI", "vertex-ai")):
        if _variable(launch, name) == "true":
            return login
    if _variable(launch, "GEMINI_API_KEY") or launch.routes.flagged(GEMINI):
        return _KEY_LOGIN
    from_machine = "true" in (launch.env.get("CLOUD_SHELL"), launch.env.get("GEMINI_CLI_USE_COMPUTE_ADC"))
    return "compute-default-credentials" if from_machine else ""


def _api(login: str) -> Api:
    if login not in _LOGINS:
        raise UserError(f"tersely does not know where Gemini CLI's login {login} leads")
    return _LOGINS[login]


def _dotenvs(launch: Launch) -> list[Path]:
    """It loads the first of these, unless trust or a setting makes it pass some over."""
    folders = (Path.cwd(), *Path.cwd().parents, _home(launch))
    return [*dict.fromkeys(p for each in folders for p in (each / ".gemini/.env", each / ".env") if p.is_file())]


def _variable(launch: Launch, name: str) -> str:
    return launch.env.get(name) or "".join(value for _, value in in_dotenvs(_dotenvs(launch)[:1], [name])[-1:])


def _own_url(launch: Launch, api: Api) -> str:
    if url := launch.env.get(_URLS[api]):
        return url
    dotenvs = _dotenvs(launch)
    if mentions := in_dotenvs(dotenvs, [_URLS[api]]):
        if dotenvs[0].parent not in (_home(launch), _home(launch) / ".gemini") or not _variable(launch, _URLS[api]):
            raise Unclear(f"Gemini CLI may or may not load {mentions[0][0]}")
        return _variable(launch, _URLS[api])
    if api is not VERTEX:
        return api.default
    region = _variable(launch, "GOOGLE_CLOUD_LOCATION") or "global"
    everywhere = _variable(launch, "GOOGLE_API_KEY") and region not in ("us", "eu")
    return vertex_origin("global" if everywhere else host_label(region, "GOOGLE_CLOUD_LOCATION"))


def _check_no_container(launch: Launch, settings: Json) -> None:
    asked = {"-s", "--sandbox", "--sandbox=true"} & {*launch.options} or table(settings, "tools").get("sandbox")
    chosen = _variable(launch, "GEMINI_SANDBOX").lower() or asked
    chosen = chosen.get("enabled") and (chosen.get("command") or True) if isinstance(chosen, dict) else chosen
    in_container = chosen in ("docker", "podman", "runsc", "lxc") or sys.platform != "darwin"
    if chosen and chosen not in ("0", "false") and in_container:
        raise UserError("Gemini CLI's sandbox is a container, which cannot reach this proxy; set GEMINI_SANDBOX=false")
