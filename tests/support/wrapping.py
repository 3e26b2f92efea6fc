"""A machine on which `tersely wrap` finds stand-ins for the agents."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

from tersely.config.combos import Combo
from tersely.config.options import load
from tersely.proxy.cli.wrap.agents import point
from tersely.proxy.cli.wrap.launch import Launch
from tersely.proxy.cli.wrap.routes import Routes

from .servers import TERSELY, clean_environment

OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com/v1"
OWN, OTHER = "https://own.invalid/api/v2", "https://other.invalid/v1"
GOLDEN = Path(__file__).parents[1] / "golden/test-pytest/pytest-9.2.0-verbose-pass.txt"
CLIENT = f"""
import json, os, re, subprocess, sys, urllib.request
def post(url, headers):
    call = {{"id": "1", "type": "function", "function": {{"name": "bash", "arguments": '{{"command": "pytest -v"}}'}}}}
    result = {{"role": "tool", "tool_call_id": "1", "content": open({str(GOLDEN)!r}).read()}}
    body = {{"model": "m", "messages": [{{"role": "assistant", "tool_calls": [call]}}, result]}}
    return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read().decode()
def chat():
    bearer = {{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
    return post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", bearer)
"""


class Machine:
    def __init__(self, home):
        self.home = home
        self.env = clean_environment(home / "data", HOME=str(home), PATH=f"{home}/bin:/usr/bin:/bin")
        self.launches = []

    def write(self, files):
        for name, content in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            (self.home / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def install(self, name, script):
        self.write({f"bin/{name}": script if script.startswith("#!") else f"#!{sys.executable} -S\n{CLIENT}\n{script}"})
        (self.home / "bin" / name).chmod(0o700)

    async def wrap(self, *words, **env):
        process = await asyncio.create_subprocess_exec(
            TERSELY, "wrap", *words, env=self.env | env, stdin=subprocess.PIPE, stdout=-1, stderr=-1
        )
        out, err = await asyncio.wait_for(process.communicate(b"typed"), 60)
        return process.returncode, out.decode(), err.decode()

    def plan(self, command, env=None, files=None, combo=None, **flags):
        """Set an agent up without starting it."""
        self.write(files or {})
        name, *args = command.split()
        env = self.env | (env or {})
        routes = Routes(load(env=env, **flags), flags, combo and Combo.parse(combo))
        scratch = self.home / f"scratch-{len(self.launches)}"
        scratch.mkdir()
        self.launches.append(launch := Launch(str(self.home / "bin" / name), args, env, routes, scratch))
        point(launch)
        routes.check()
        return launch


def upstreams(launch):
    return [route.upstream for route in launch.routes.opened]
