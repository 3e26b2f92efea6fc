"""How a user has set up each real agent, and the calls with which a model makes it run tests, read and edit."""

import base64
import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from agents.scripted_model import Call

TASK = "Make the tests pass."
KEY = "sk-ant-api03-dummy"  # Claude Code fetches a policy only with a key of this form
BUG, FIX = "return a - b", "return a + b"
SOURCE = f"def add(a, b):\n    {BUG}\n" + "".join(f"\n\ndef times_{n}(a):\n    return a * {n}\n" for n in range(40))
TESTS = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n" + "".join(
    f"\n\ndef test_times_{n}():\n    assert calc.times_{n}(2) == {2 * n}\n" for n in range(40)
)
RUN_TESTS = f"{shlex.quote(sys.executable)} -B -m pytest -v -p no:cacheprovider"
CLINE_PROVIDERS = ".cline/data/settings/providers.json"
PATCH = f"*** Begin Patch\n*** Update File: calc.py\n@@\n-    {BUG}\n+    {FIX}\n*** End Patch\n"


@dataclass
class Setup:
    """In `env` and `files`, $U stands for the mock's origin."""

    program: str
    args: list[str]
    shell: Callable[[str], Call] | None
    read_and_edit: Callable[[str], list]  # of the file's path
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # under HOME
    ending: tuple = ()
    pages: dict[str, dict] = field(default_factory=dict)  # the provider's other routes

    def script(self, path):
        if self.shell is None:
            return self.read_and_edit(path)
        return [self.shell(RUN_TESTS), *self.read_and_edit(path), self.shell(RUN_TESTS), *self.ending]


def _bash(command):
    return Call("bash", {"command": command})


def _code_mode(command):
    return Call("exec", f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))")


def _exec_command(command):
    return Call("exec_command", {"cmd": command})


def _file_tools(read, edit, keys=("file_path", "old_string", "new_string")):
    return lambda path: [Call(read, {keys[0]: path}), Call(edit, dict(zip(keys, (path, BUG, FIX))))]


def _codex(shell, patch, *args, **settings):
    args = ["exec", "-s", "workspace-write", *args, TASK]
    return Setup("codex", args, shell, lambda path: [shell("cat calc.py"), patch], **settings)


def _claude(*args, **settings):
    args = ["-p", TASK, *args, "--allowedTools", "Bash,Read,Edit"]
    return Setup("claude", args, lambda c: Call("Bash", {"command": c}), _file_tools("Read", "Edit"), **settings)


def _opencode(model, **settings):
    tools = _file_tools("read", "edit", ("filePath", "oldString", "newString"))
    return Setup("opencode", ["run", "-m", model, TASK], _bash, tools, **settings)


def _qwen(*args, **settings):
    def shell(command):
        return Call("run_shell_command", {"command": command})

    args = [*args, "--approval-mode", "yolo", "-p", TASK]
    return Setup("qwen", args, shell, _file_tools("read_file", "edit"), **settings)


def _mini(model, *args, **settings):
    steps = [_bash("cat calc.py"), _bash(f"sed -i 's/{BUG}/{FIX}/' calc.py")]
    args = ["-m", model, "-t", TASK, "-y", "--exit-immediately", *args]
    ending = (_bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),)
    return Setup("mini", args, _bash, lambda path: steps, ending=ending, **settings)


def _gemini(**settings):
    def shell(command):  # unattended, it refuses a command with words that an earlier output held
        return Call("run_shell_command", {"command": "sh check.sh" if command == RUN_TESTS else command})

    def read_and_edit(path):
        read, edit = _file_tools("read_file", "replace")(path)
        return [read, Call(edit.name, edit.arguments | {"instruction": "Add."})]

    args = ["--skip-trust", "--yolo", "-m", "gemini-2.5-pro", "-p", TASK]
    files = {"project/check.sh": RUN_TESTS}
    return Setup("gemini", args, shell, read_and_edit, files=files, **settings)


def _pi(model, **settings):
    def read_and_edit(path):
        return [Call("read", {"path": path}), Call("edit", {"path": path, "edits": [{"oldText": BUG, "newText": FIX}]})]

    return Setup("pi", ["--offline", "--model", model, "-p", TASK], _bash, read_and_edit, **settings)


def _copilot(kind, url, model):
    def shell(command):
        return Call("bash", {"command": command, "description": "Run", "initial_wait": 60})

    env = {"COPILOT_PROVIDER_TYPE": kind, "COPILOT_PROVIDER_BASE_URL": url, "COPILOT_PROVIDER_API_KEY": KEY}

    def tools(path):  # it shortens test logs itself, which leaves a second read to fold
        return [*_file_tools("view", "edit", ("path", "old_str", "new_str"))(path), shell("cat calc.py")]

    return Setup("copilot", ["--model", model, "--allow-all", "-p", TASK], shell, tools, env)


def _cline(provider, **settings):
    def read_and_edit(path):
        edit = Call("editor", {"path": path, "old_text": BUG, "new_text": FIX})
        return [Call("read_files", {"files": [{"path": path}]}), edit]

    settings = {"provider": provider, "apiKey": KEY, **settings}
    entry = {"settings": settings, "updatedAt": "2027-01-01T00:00:00.000Z", "tokenSource": "manual"}
    listed = {"version": 1, "lastUsedProvider": provider, "modes": {}, "providers": {provider: entry}}
    files = {CLINE_PROVIDERS: json.dumps(listed, indent=2)}
    ending = (Call("submit_and_exit", {"summary": "The tests pass now.", "verified": True}),)
    return Setup("cline", [TASK], lambda c: Call("run_commands", {"commands": [c]}), read_and_edit, {}, files, ending)


def _aider_edit(old, new):
    return f"calc.py\n```python\n<<<<<<< SEARCH\n    {old}\n=======\n    {new}\n>>>>>>> REPLACE\n```\n"


def _chatgpt_login():
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}}
    token = ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({}, claims))
    tokens = {"id_token": f"{token}.unsigned", "access_token": KEY, "refresh_token": "dummy", "account_id": "dummy"}
    return json.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2999-01-01T00:00:00Z"})


_OPENAI = {"OPENAI_BASE_URL": "$U/v1", "OPENAI_API_KEY": KEY}
_ANTHROPIC = {"ANTHROPIC_BASE_URL": "$U", "ANTHROPIC_API_KEY": KEY}
_CODE_MODE_PATCH = Call("exec", f"text(await tools.apply_patch({json.dumps(PATCH)}))")
_CODEX_PROVIDER = 'model_provider = "own"\n[model_providers.own]\nname = "own"\nbase_url = "$U/v1"\nenv_key = "OWN"\n'
_OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "$U/v1", "apiKey": KEY},
    "models": {"model": {"limit": {"context": 200000, "output": 8000}}},
}
_QWEN_SETTINGS = {
    "$version": 4,
    "modelProviders": {"openai": [{"id": "model", "envKey": "OWN", "baseUrl": "$U/v1"}]},
    "security": {"auth": {"selectedType": "openai"}},
    "model": {"name": "model", "baseUrl": "$U/v1"},
    "env": {"OWN": KEY},
}

_BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}
_AWS_PROFILE = f"[profile work]\naws_access_key_id = AKIADUMMY\naws_secret_access_key = {KEY}\n"
_VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "p", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1"}
_FOUNDRY = {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "own", "ANTHROPIC_FOUNDRY_API_KEY": KEY}
_GOOGLE_LOGIN = {"GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": KEY, "CODE_ASSIST_ENDPOINT": "$U"}
_CODE_ASSIST_PAGES = {
    "/v1internal:loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "p"},
    "/v1internal:listExperiments": {},
    "/v1internal:retrieveUserQuota": {},
    "/v1internal:recordCodeAssistMetrics": {},
}
_PI_PROVIDER = {"baseUrl": "$U/v1", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "model"}]}
ANTHROPIC_PAGES = {
    "/api/claude_code/settings": {"uuid": "u", "checksum": "sha256:0", "settings": {}},
    "/api/claude_code/policy_limits": {"restrictions": {}},
}

SETUPS = {
    "claude-at-anthropic": _claude(env={"ANTHROPIC_API_KEY": KEY}, pages=ANTHROPIC_PAGES),
    "claude": _claude(files={".claude/settings.json": json.dumps({"env": _ANTHROPIC})}),
    "claude-sonnet": _claude("--model", "claude-sonnet-4-5", env=_ANTHROPIC),
    "claude-login": _claude(env={"CLAUDE_CODE_OAUTH_TOKEN": KEY}, pages=ANTHROPIC_PAGES),
    "claude-bedrock": _claude(env=_BEDROCK | {"ANTHROPIC_BEDROCK_BASE_URL": "$U", "AWS_BEARER_TOKEN_BEDROCK": KEY}),
    "claude-bedrock-signed": _claude(
        files={
            ".claude/settings.json": json.dumps({"env": _BEDROCK | {"AWS_PROFILE": "work"}}),
            ".aws/config": _AWS_PROFILE,
        }
    ),
    "claude-vertex": _claude(env=_VERTEX | {"ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {KEY}"}),
    "claude-foundry": _claude(env=_FOUNDRY),
    "gemini": _gemini(env={"GEMINI_API_KEY": KEY}),
    "gemini-login": _gemini(env=_GOOGLE_LOGIN, pages=_CODE_ASSIST_PAGES),
    "gemini-vertex": _gemini(
        env={"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_API_KEY": KEY, "GOOGLE_VERTEX_BASE_URL": "$U"}
    ),
    "pi": _pi("own/model", files={".pi/agent/models.json": json.dumps({"providers": {"own": _PI_PROVIDER}})}),
    "pi-anthropic": _pi("anthropic/claude-opus-5-6", env={"ANTHROPIC_API_KEY": KEY}),
    "pi-gemini": _pi("google/gemini-3.1-pro-preview", env={"GEMINI_API_KEY": KEY}),
    "copilot": _copilot("openai", "$U/v1", "gpt-4.1"),
    "copilot-anthropic": _copilot("anthropic", "$U", "claude-sonnet-4.5"),
    "copilot-azure": _copilot("azure", "$U/api/projects/own/openai/v1", "gpt-4.1"),
    "cline": _cline("openai-compatible", model="model", baseUrl="$U/v1"),
    "cline-anthropic": _cline("anthropic", model="claude-sonnet-5"),
    "cline-gemini": _cline("gemini", model="gemini-3.1-pro-preview"),
    "opencode-gemini": _opencode("google/gemini-3.1-pro-preview", env={"GOOGLE_GENERATIVE_AI_API_KEY": KEY}),
    "codex-code-mode": _codex(
        _code_mode, _CODE_MODE_PATCH, env={"OWN": KEY}, files={".codex/config.toml": _CODEX_PROVIDER}
    ),
    "codex-classic": _codex(_exec_command, Call("apply_patch", PATCH), "-c", "model=gpt-5.5", env=_OPENAI),
    "codex-websocket": _codex(
        _code_mode,
        _CODE_MODE_PATCH,
        files={
            ".codex/config.toml": 'openai_base_url = "$U/v1"\n',
            ".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}),
        },
    ),
    "codex-chatgpt": _codex(
        _code_mode,
        _CODE_MODE_PATCH,
        files={
            ".codex/config.toml": 'openai_base_url = "$U/backend-api/codex"\nchatgpt_base_url = "$U/backend-api/"\n',
            ".codex/auth.json": _chatgpt_login(),
        },
    ),
    "opencode": _opencode(
        "own/model",
        files={
            ".config/opencode/opencode.json": json.dumps(
                {"$schema": "https://opencode.ai/config.json", "provider": {"own": _OPENCODE_PROVIDER}}
            )
        },
    ),
    "opencode-anthropic": _opencode("anthropic/claude-sonnet-5", env=_ANTHROPIC | {"ANTHROPIC_BASE_URL": "$U/v1"}),
    "mini": _mini(
        "openai/gpt-4.1", files={".config/mini-swe-agent/.env": f"OPENAI_BASE_URL=$U/v1\nOPENAI_API_KEY={KEY}"}
    ),
    "mini-anthropic": _mini("anthropic/claude-sonnet-4-5", env=_ANTHROPIC),
    "mini-api-base": _mini(
        "openai/gpt-4.1",
        *("-c", "mini.yaml", "-c", "../own.yaml"),
        env={"OPENAI_API_KEY": KEY},
        files={"own.yaml": "model:\n  model_kwargs:\n    api_base: $U/v1\n"},
    ),
    "qwen": _qwen("--auth-type", "openai", env=_OPENAI | {"OPENAI_MODEL": "model"}),
    "qwen-providers": _qwen(files={".qwen/settings.json": json.dumps(_QWEN_SETTINGS)}),
    "aider": Setup(
        "aider",
        [
            *("--model", "openai/gpt-4.1", "--yes-always", "--no-git", "--no-check-update", "--no-analytics"),
            *("--no-show-release-notes", "--auto-test", "--test-cmd", RUN_TESTS, "-m", TASK, "calc.py"),
        ],
        None,
        lambda path: [_aider_edit(BUG, "return a * b"), _aider_edit("return a * b", FIX)],
        files={".env": f"OPENAI_API_BASE=$U/v1\nOPENAI_API_KEY={KEY}\n"},
    ),
}
