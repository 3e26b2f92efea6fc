"""Where each agent's requests would go, and what stops `wrap`. No agent and no proxy is started."""

import json
import os
import re
from pathlib import Path

import pytest

from support.wrapping import ANTHROPIC, OPENAI, OTHER, OWN, upstreams
from tersely.config.errors import UserError
from tersely.proxy.upstream.routing import Router


def claude_env(url):
    return {"env": {"ANTHROPIC_BASE_URL": url}}


def opencode(config, **urls):
    models = [{"providerID": name, "api": {"npm": f"@ai-sdk/{name}", "url": url}} for name, url in urls.items()]
    listing = "".join(f"{model['providerID']}/m\n{json.dumps(model, indent=2)}\n" for model in models)
    return {"opencode-debug": config, "opencode-models": listing}


def cline(provider, **settings):
    return {CLINE: {"lastUsedProvider": provider, "providers": {provider: {"settings": settings}}}}


def gemini(login):
    return {".gemini/settings.json": {"security": {"auth": {"selectedType": login}}}}


def pi(*models):
    """The first is the one in use."""
    models = [dict(zip(("provider", "api", "baseUrl"), model)) for model in models]
    answers = {"get_state": {"model": models[0]}, "get_available_models": {"models": models}}
    return {"pi-answers": "".join(json.dumps({"command": k, "data": v}) + "\n" for k, v in answers.items())}


CLINE = ".cline/data/settings/providers.json"
GEMINI = "https://generativelanguage.googleapis.com"
BEDROCK, VERTEX, FOUNDRY = ({f"CLAUDE_CODE_USE_{cloud}": "1"} for cloud in ("BEDROCK", "VERTEX", "FOUNDRY"))
BEARER = BEDROCK | {"AWS_BEARER_TOKEN_BEDROCK": "k"}
AT_ANTHROPIC, ON_BEDROCK = ("anthropic", "anthropic-messages", ANTHROPIC[:-3]), ("aws", "bedrock-converse-stream", OWN)
CODEX_OWN = f'model_provider = "own"\n[model_providers.own]\nbase_url = "{OWN}"\nenv_key = "OWN_KEY"\n'
QWEN_OWN = {"modelProviders": {"openai": [{"id": "a", "baseUrl": OTHER}, {"id": "b", "baseUrl": OWN}]}}
OPENCODE_LOGIN = ".local/share/opencode/auth.json"
OPENROUTER = "https://openrouter.ai/api/v1"
KEPT = [
    ("claude", BEARER, {}, ["https://bedrock-runtime.us-east-1.amazonaws.com"]),
    (
        "claude",
        BEARER | {"AWS_PROFILE": "a"},
        {".aws/config": "[default]\r\nregion = us-west-2\r\n[profile a]\r\nregion = eu-west-1\r\n"},
        ["https://bedrock-runtime.eu-west-1.amazonaws.com"],
    ),
    ("claude", VERTEX | {"CLOUD_ML_REGION": "global"}, {}, ["https://aiplatform.googleapis.com"]),
    ("claude", VERTEX | {"ANTHROPIC_VERTEX_BASE_URL": OTHER}, {}, ["https://other.invalid"]),
    ("claude", FOUNDRY | {"ANTHROPIC_FOUNDRY_RESOURCE": "a"}, {}, ["https://a.services.ai.azure.com/anthropic/v1"]),
    ("gemini", {}, {"project/.env": "GEMINI_API_KEY=k"}, [GEMINI]),
    ("gemini", {}, gemini("gemini-api-key") | {".gemini/.env": f"GOOGLE_GEMINI_BASE_URL={OWN}"}, [OWN]),
    ("gemini", {"GEMINI_API_KEY": "k"}, gemini("oauth-personal"), ["https://cloudcode-pa.googleapis.com"]),
    ("gemini", {"GOOGLE_CLOUD_LOCATION": "asia1"}, gemini("vertex-ai"), ["https://asia1-aiplatform.googleapis.com"]),
    ("copilot", {"COPILOT_PROVIDER_BASE_URL": OWN}, {}, [OWN]),
    ("copilot", {"COPILOT_PROVIDER_BASE_URL": f"{OWN}/openai/v1", "COPILOT_PROVIDER_TYPE": "azure"}, {}, [OWN]),
    ("cline", {}, cline("openai-compatible", baseUrl=OWN), [OWN]),
    ("cline -P gemini", {}, cline("anthropic"), [GEMINI]),
    ("pi", {}, pi(AT_ANTHROPIC, ON_BEDROCK, ("own", "openai-responses", OWN)), [ANTHROPIC, OWN]),
    ("npx some-tool", {}, {}, [OPENAI, ANTHROPIC]),
    ("tool", {}, {}, [OPENAI, ANTHROPIC]),
    ("tool", {"OPENAI_API_BASE": OWN + "/"}, {}, [OWN, ANTHROPIC]),
    ("tool", {}, {"project/.env": f"# OPENAI_BASE_URL={OWN}\nAZURE_OPENAI_BASE_URL={OWN}"}, [OPENAI, ANTHROPIC]),
    ("claude", {}, {".claude/.credentials.json": "{}"}, [ANTHROPIC]),
    ("claude", {"ANTHROPIC_BASE_URL": OTHER}, {".claude/settings.json": claude_env(OWN)}, [f"{OWN}/v1"]),
    ("claude", {"ANTHROPIC_BASE_URL": OTHER}, {".claude.json": claude_env(OWN)}, [f"{OWN}/v1"]),
    ("claude --setting-sources local", {}, {".claude/settings.json": claude_env(OWN)}, [ANTHROPIC]),
    ("claude --settings=s.json", {}, {"project/s.json": claude_env(OWN)}, [f"{OWN}/v1"]),
    ("codex", {"LOGIN": "Logged in using an API key"}, {}, [OPENAI]),
    ("codex", {"LOGIN": "Logged in using ChatGPT"}, {}, ["https://chatgpt.com/backend-api/codex"]),
    ("codex", {"OPENAI_BASE_URL": OWN}, {}, [OWN]),
    ("codex", {}, {".codex/config.toml": CODEX_OWN, "project/.codex/config.toml": f'openai_base_url="{OTHER}"'}, [OWN]),
    ("codex -p work", {}, {".codex/work.config.toml": "\ufeff" + CODEX_OWN.replace("\n", "\r\n")}, [OWN]),
    (f"codex exec -c model_providers.own.base_url={OTHER}", {}, {".codex/config.toml": CODEX_OWN}, [OTHER]),
    ("opencode", {}, opencode({}, openai="", anthropic="", google="", mistral=""), [OPENAI, ANTHROPIC, GEMINI]),
    ("opencode", {}, opencode({"provider": {"anthropic": {"options": {"baseURL": OWN}}}}, anthropic=""), [OWN]),
    (
        "opencode",
        {},
        opencode({}, openai="", anthropic="") | {OPENCODE_LOGIN: {"openai": {"type": "oauth"}}},
        [ANTHROPIC],
    ),
    ("qwen", {}, {".qwen/.env": f"export OPENAI_BASE_URL='{OWN}' # ours\r\n"}, [OWN]),
    ("qwen -m b", {"OPENAI_BASE_URL": OTHER}, {".qwen/settings.json": f"// mine\n{json.dumps(QWEN_OWN)}"}, [OWN]),
    ("aider", {}, {".aider.conf.yml": f"\ufeffopenai-api-base: {OWN}\r\n"}, [OWN, ANTHROPIC, OPENROUTER]),
    (f"aider --openai-api-base {OWN}", {"OPENAI_API_BASE": OTHER}, {}, [OWN, ANTHROPIC, OPENROUTER]),
    ("aider", {}, {".aider.conf.yml": f"set-env:\n- OPENAI_API_BASE={OWN}\n"}, [OWN, ANTHROPIC, OPENROUTER]),
    ("aider", {}, {".aider.conf.yml": f"openai-api-base: >-\n  {OWN}\n"}, [OWN, ANTHROPIC, OPENROUTER]),
    ("aider", {}, {".aider.conf.yml": f"message: |\n  openai-api-base: {OWN}\n"}, [OPENAI, ANTHROPIC, OPENROUTER]),
    ("mini -c own", {}, {"project/own.yaml": f"a: &u {OWN}\nmodel: {{model_kwargs: {{api_base: *u}}}}"}, [OWN]),
    ("mini -c own", {}, {"project/own.yaml": f"environment: {{api_base: {OWN}}}"}, [OPENAI, ANTHROPIC, OPENROUTER]),
    ("qwen", {}, {".qwen/.env": f'A="a #b\nOPENAI_BASE_URL={OTHER}"\nOPENAI_BASE_URL={OWN}'}, [OWN]),
    ("claude", {}, {".claude/settings.json": "// nothing yet", ".claude.json": '{"a": "\\ud83d"}'}, [ANTHROPIC]),
    ("claude", {}, {".claude/settings.json": f'{{"env": {{"ANTHROPIC_BASE_URL": "{OWN}", /**/}},}}'}, [f"{OWN}/v1"]),
    ("mini", {}, {".config/mini-swe-agent/.env": f'OPENAI_API_BASE="{OWN}"'}, [OWN, ANTHROPIC, OPENROUTER]),
    (f"mini -m anthropic/m -c model.model_kwargs.api_base={OWN}", {}, {}, [f"{OWN}/v1"]),
]


@pytest.mark.parametrize(("command", "env", "files", "expected"), KEPT)
def test_the_configured_upstream_is_kept(machine, command, env, files, expected):
    assert upstreams(machine.plan(command, env, files)) == expected


FLAG, ANTHROPIC_FLAG = {"upstream": OTHER}, {"anthropic_upstream": OTHER}
STOPPED = [
    ("tool", {}, {}, {"vertex_upstream": OTHER}, "no variable by which --vertex-upstream"),
    ("tool", {"OPENAI_BASE_URL": OWN, "OPENAI_API_BASE": OTHER}, {}, {}, "different base URLs; pass --upstream"),
    ("tool", {}, {"project/.env": f"ANTHROPIC_BASE_URL={OWN}"}, {}, "may or may not load.*--anthropic-upstream"),
    ("tool", {"OPENAI_API_BASE": OWN}, {".env": f"OPENAI_BASE_URL={OTHER}"}, {}, "may or may not load"),
    ("tool", {}, {"project/.env": f"OPENAI_BASE_URL={OWN}".encode("utf-16")}, {}, "not UTF-8"),
    ("tool", {"TERSELY_UPSTREAM": OTHER}, {}, {}, "options name .* pass --upstream"),
    ("tool", {"OPENAI_BASE_URL": "https://user:word@own.invalid"}, {}, {}, "no plain http"),
    ("claude", BEDROCK, {}, ANTHROPIC_FLAG, "takes --bedrock-upstream"),
    ("claude", {}, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_MANTLE": 1}}}, {}, "MANTLE is set"),
    ("claude", BEARER | {"AWS_REGION": "own.invalid/"}, {}, {}, "no plain name"),
    ("claude", BEDROCK, {"project/.claude/settings.json": {"env": {"AWS_CONFIG_FILE": "x"}}}, {}, "not trusted"),
    ("claude", BEDROCK, {".claude/settings.json": {"awsCredentialExport": "x"}}, {}, "credential_process"),
    ("claude", VERTEX | {"VERTEX_REGION_CLAUDE_HAIKU_4_5": "europe-west1"}, {}, {}, "second region"),
    ("claude", FOUNDRY, {}, {}, "ANTHROPIC_FOUNDRY_RESOURCE is not set"),
    ("gemini", {}, {}, {}, "no login yet"),
    ("gemini", {}, gemini("oauth-personal"), {"gemini_upstream": OTHER}, "takes --code-assist-upstream"),
    ("gemini", {"GEMINI_API_KEY": "k"}, {"project/.env": f"GOOGLE_GEMINI_BASE_URL={OWN}"}, {}, "may or may not"),
    ("gemini", {"GEMINI_API_KEY": "k", "GEMINI_SANDBOX": "docker"}, {}, {}, "container"),
    ("copilot", {}, {}, {}, "subscription"),
    ("copilot", {}, {".copilot/providers.json": {"providers": [{"name": "a"}]}}, FLAG, "lists providers"),
    ("cline", {}, {}, {}, "provider cline"),
    ("cline --zen", {}, cline("anthropic"), {}, "outlive"),
    ("cline", {}, cline("anthropic", apiKey="k"), ANTHROPIC_FLAG, "not meant for"),
    ("pi", {}, pi(ON_BEDROCK, AT_ANTHROPIC), {}, "cannot carry pi's provider aws"),
    ("pi", {}, pi(AT_ANTHROPIC) | {".pi/agent/auth.json": {"anthropic": {}}}, ANTHROPIC_FLAG, "not meant for"),
    ("pi", {}, {}, {}, "could not list"),
    ("cursor-agent", {}, {}, FLAG, "cannot point cursor-agent"),
    ("npx -y @google/gemini-cli@latest", {}, {}, {}, "tersely wrap gemini"),
    ("claude", {}, {"project/.claude/settings.local.json": claude_env(OWN)}, {}, "not trusted with your key"),
    ("claude", {}, {".claude/remote-settings.json": claude_env(OWN)}, {}, "administrator"),
    ("claude", {}, {".config/anthropic/configs/default.json": {"base_url": OWN}}, {}, "profile"),
    ("claude", {}, {".claude/settings.json": "{"}, {}, "settings.json: line . Unexpected"),
    ("claude", {}, {}, FLAG, "takes --anthropic-upstream"),
    ("claude", {}, {}, ANTHROPIC_FLAG, "login could go to"),
    ("claude", {"ANTHROPIC_API_KEY": "k"}, {".claude.json": {"oauthAccount": {"a": 1}}}, ANTHROPIC_FLAG, "login could"),
    ("claude --bg", {}, {}, {}, "outlive"),
    ("codex", {}, {}, {}, "not logged in"),
    ("codex", {}, {}, ANTHROPIC_FLAG, "takes --upstream"),
    ("codex --oss", {}, {}, {}, "pass --upstream"),
    ("codex -c model_provider=amazon-bedrock", {}, {}, {}, "pass --upstream"),
    ("codex", {"LOGIN": "Logged in using ChatGPT", "CODEX_API_KEY": "k"}, {}, {}, "which login"),
    ("codex", {"LOGIN": "Logged in using an API key", "OPENAI_BASE_URL": OWN}, {}, {}, "meant for OpenAI"),
    ("opencode -m mistral/m", {}, opencode({}, mistral=""), {}, "-m PROVIDER/MODEL"),
    ("opencode -m anthropic/m", {}, opencode({}, anthropic=""), FLAG, "does not fit"),
    ("opencode", {}, opencode({}, openai="") | {OPENCODE_LOGIN: {"openai": {"type": "api"}}}, FLAG, "not meant for"),
    ("qwen", {}, {}, {}, "no base URL"),
    ("qwen --auth-type qwen-oauth", {}, {}, FLAG, "login is qwen-oauth"),
    ("qwen -m b", {}, {".qwen/settings.json": QWEN_OWN}, FLAG, "not meant for"),
    ("qwen -m b", {}, {"project/.qwen/settings.json": QWEN_OWN}, {}, "has modelProviders"),
    ("aider", {"OPENAI_API_BASE": OWN}, {"project/.env": f"OPENAI_API_BASE={OTHER}"}, {}, "different base URLs"),
    ("aider", {}, {".aider.conf.yml": "a: 1\nopenai-api-key: secret: x"}, {}, "^(?!.*secret).*invalid YAML.* line 2$"),
    ("tool", {}, {"project/.env": f"OPENAI_BASE_URL: {OWN}"}, {}, "line 1 of .* is no plain NAME=value"),
    ("aider", {}, {".env": "OPENAI_API_BASE=https://${HOST}/v1"}, {}, "no plain http"),
]


@pytest.mark.parametrize(("command", "env", "files", "flags", "message"), STOPPED)
def test_what_is_unclear_stops_it(machine, command, env, files, flags, message):
    with pytest.raises(UserError, match=message):
        machine.plan(command, env, files, **flags)


def test_one_flag_leaves_the_other_api_alone(machine):
    launch = machine.plan("tool", upstream=OWN)
    assert upstreams(launch) == [OWN]
    assert "ANTHROPIC_BASE_URL" not in launch.env
    launch = machine.plan("tool", gemini_upstream=OWN)
    assert [name for name in launch.env if "BASE" in name] == ["GOOGLE_GEMINI_BASE_URL"]


def test_codex_keeps_its_stored_credentials_from_another_upstream(machine):
    for files in ({}, {".codex/config.toml": CODEX_OWN}):
        launch = machine.plan("codex exec -c a=1 task", {"LOGIN": "Logged in using ChatGPT"}, files, upstream=OTHER)
        assert launch.args[:3] + launch.args[-2:] == ["exec", "-c", "a=1", 'model_provider="tersely-wrap"', "task"]
        assert not re.search("env_key|openai_base_url", " ".join(launch.args))


NAMED = {"held": {"url": OTHER, "apiKeyEnv": "HELD"}, "open": {"url": OTHER}, "own": {"url": OWN}}


def combo_to(*names):
    return {"combo": "mine", "routing": {"targets": [{"upstream": name} for name in names]}}


@pytest.mark.parametrize("targets", [("open",), ("own", "open"), (None, "held"), ("held", "open")])
def test_a_combo_does_not_take_the_agents_key_to_another_host(machine, targets):
    with pytest.raises(UserError, match="apiKeyEnv"):
        machine.plan("tool", {"HELD": "h"}, combo=combo_to(*targets), upstreams=NAMED, upstream=OWN)


def test_a_combo_applies_only_to_the_api_whose_key_fits(machine):
    launch = machine.plan("tool", {"OPENAI_BASE_URL": OWN}, combo=combo_to("own"), upstreams=NAMED)
    assert launch.env["OPENAI_BASE_URL"].endswith("/c/mine/v1")
    assert "/c/" not in launch.env["ANTHROPIC_BASE_URL"]


def test_a_combo_of_held_keys_needs_no_login(machine):
    launch = machine.plan("codex", {"HELD": "h"}, combo=combo_to("held"), upstreams=NAMED)
    (route,) = launch.routes.opened
    assert route.upstream == OTHER
    assert launch.env["TERSELY_WRAP_KEY"] == route.key == route.startup.options.api_key.get_secret_value()


def test_held_keys_that_a_run_does_not_use_are_not_offered(machine):
    (route,) = machine.plan("tool", {"HELD": "h"}, upstreams=NAMED, upstream=OWN).routes.opened
    assert (route.key, route.startup.upstream_keys, [*route.startup.options.upstreams]) == ("", {}, ["open", "own"])


def test_with_aws_keys_the_proxy_signs_with_claude_codes_profile_and_only_for_it(machine, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    env = BEDROCK | {"AWS_PROFILE": "work", "ANTHROPIC_CUSTOM_HEADERS": "Team: a"}
    launch = machine.plan("claude", files={".claude/settings.json": {"env": env}})
    (route,) = launch.routes.opened
    assert (route.startup.options.bedrock_sign, os.environ) == (True, {"AWS_PROFILE": "work"})
    assert launch.env["ANTHROPIC_CUSTOM_HEADERS"] == f"Team: a\nx-tersely-key: {route.key}"
    assert route.key not in " ".join(launch.args)
    (route,) = machine.plan("claude", {"AWS_BEARER_TOKEN_BEDROCK": "k"}).routes.opened
    assert (route.startup.options.bedrock_sign, route.key) == (False, "")


def test_a_route_leads_to_one_host_whatever_else_is_configured(machine):
    env = {"GEMINI_API_KEY": "k", "TERSELY_UPSTREAM": OTHER, "TERSELY_VERTEX_UPSTREAM": OTHER}
    (route,) = machine.plan("gemini", env).routes.opened
    assert {each.base for each in Router(route.startup).by_host.values()} == {GEMINI}


def test_cline_keeps_what_it_saves_without_our_url(machine):
    launch = machine.plan("cline", files=cline("anthropic", apiKey="k"))
    copy = Path(launch.env["CLINE_PROVIDER_SETTINGS_PATH"])
    saved = json.loads(copy.read_text())
    assert saved["providers"]["anthropic"]["settings"]["baseUrl"] == launch.routes.opened[0].url
    saved["providers"]["anthropic"]["settings"]["model"] = "new"
    copy.write_text(json.dumps(saved))
    launch.afterwards.close()
    settings = json.loads((machine.home / CLINE).read_text())["providers"]["anthropic"]["settings"]
    assert settings == {"provider": "anthropic", "apiKey": "k", "model": "new"}
