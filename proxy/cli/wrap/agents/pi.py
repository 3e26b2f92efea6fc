"""pi. It is asked for its models, and an extension sends what is fetched from their base URLs to ours.

pi tells providers apart by their URLs, for cache keys and for each one's quirks, so it goes on seeing its own.
"""

import json
from pathlib import Path

from .....config.errors import UserError
from .....config.model import Json
from ..apis import ANTHROPIC, GEMINI, OPENAI
from ..lasting import Addition, Proxy, as_json
from ..launch import Launch
from ..providers import Provider, lasting_urls, point_providers
from ..their_files import parse_state, read_json, read_state, table

PACKAGE = "@earendil-works/pi-coding-agent"

_APIS = {
    "openai-completions": OPENAI,
    "openai-responses": OPENAI,
    "anthropic-messages": ANTHROPIC,
    "google-generative-ai": GEMINI,
}
_URL_FROM_LOGIN = ("github-copilot",)
_CHOOSING = ("--provider", "--model", "--models", "--api-key", "--agent-dir", "--extension")
_SWITCHES = ("-a", "--approve", "-na", "--no-approve", "-ne", "--no-extensions")
_QUESTIONS = '{"type": "get_state"}\n{"type": "get_available_models"}\n'
_EXTENSION = """
const routes = Object.entries(%s).sort(([one], [other]) => other.length - one.length);
const models = new Set(%s);
const goesDirect = (model) => model && !models.has(`${model.provider} ${model.api} ${model.baseUrl}`);
const direct = globalThis.fetch;

globalThis.fetch = (input, init) => {
  const asked = String(input.url ?? input);
  const [own, route] = routes.find(([own]) => asked.startsWith(`${own}/`)) ?? [];
  if (!route) return direct(input, init);
  const url = route.url + asked.slice(own.length);
  const headers = new Headers(init?.headers ?? input.headers);
  if (route.key) headers.set("x-tersely-key", route.key);
  return direct(input.url ? new Request(url, input) : url, { ...init, headers });
};

export default (pi) => {
  const notice = (model) => `tersely cannot carry ${model.provider}/${model.id}, so it would go direct`;
  pi.on("model_select", ({ model }, { ui }) => goesDirect(model) && ui.notify(notice(model), "warning"));
  pi.on("session_start", ({ reason }, { model, ui }) => {
    if (!goesDirect(model)) return;
    if (reason !== "startup") return ui.notify(notice(model), "warning");
    process.on("exit", () => console.error(`${notice(model)}; choose another with --model`));
    process.exit(1);
  });
};
"""


def point(launch: Launch) -> None:
    selected, available = _ask(launch)
    stored = _stored_keys(launch)
    models = [(model, found) for model in (*available, selected) if (found := _provider(model, stored))]
    if not (in_use := _provider(selected, stored)):
        raise UserError(
            f"tersely cannot carry pi's provider {selected.get('provider', '(none)')}; pass `-- --model "
            "PROVIDER/MODEL` with one that has a key and speaks OpenAI's, Anthropic's or Gemini's API"
        )
    routes = point_providers(launch.routes, {provider.url: provider for _, provider in models}, [in_use.url])
    carried = [f"{model['provider']} {model['api']} {model['baseUrl']}" for model, _ in models]
    urls = {own: pointed._asdict() for own, pointed in routes.items()}
    extension = launch.write("tersely.js", _EXTENSION % (json.dumps(urls), json.dumps([*dict.fromkeys(carried)])))
    launch.append("--extension", str(extension))


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    urls = lasting_urls(proxy, {OPENAI: "openai", ANTHROPIC: "anthropic", GEMINI: "google"})
    urls |= {"anthropic": proxy.base_url(ANTHROPIC)} if "anthropic" in urls else {}
    headers = {"headers": proxy.headers} if proxy.key else {}
    providers = {name: {"baseUrl": url} | headers for name, url in urls.items()}
    return [as_json("~/.pi/agent/models.json", {"providers": providers})]


def _ask(launch: Launch) -> tuple[Json, list[Json]]:
    """The model that a new session would use, and all that have a key."""
    given = [word for start, end, _ in launch.spans(*_CHOOSING) for word in launch.args[start:end]]
    given += [word for flag, value in zip(launch.options, launch.options[1:]) if flag == "-e" for word in (flag, value)]
    given += [word for word in launch.options if word in _SWITCHES]
    answer = launch.ask("--mode", "rpc", "--no-session", "--no-mcp", "--offline", *given, typed=_QUESTIONS)
    replies = [parse_state(line, "pi") for line in answer.stdout.split("\n") if line.startswith("{")]
    data = {reply.get("command"): table(reply, "data") for reply in replies}
    if "get_available_models" not in data:
        raise UserError(f"pi could not list its models: {answer.stderr.strip()[-500:]}")
    return table(data, "get_state", "model"), data["get_available_models"].get("models", [])


def _stored_keys(launch: Launch) -> set[str]:
    folder = Path(launch.value("--agent-dir") or launch.folder("PI_CODING_AGENT_DIR", launch.home / ".pi/agent"))
    listed = table(read_json(folder / "models.json"), "providers")
    return {*read_state(folder / "auth.json"), *(name for name in listed if "apiKey" in table(listed, name))}


def _provider(model: Json, stored: set[str]) -> Provider | None:
    if not (api := _APIS.get(model.get("api", ""))) or model.get("provider") in _URL_FROM_LOGIN:
        return None
    provider = Provider(api, str(model.get("baseUrl")).rstrip("/") + api.added, model.get("provider") in stored)
    return provider if provider.can_be_pointed else None
