"""A user of a real agent, on a machine whose only way out is a web proxy that leads to a mock."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import trustme
from agents.scripted_model import ScriptedModel
from agents.setups import SOURCE, TESTS, Setup

from support.servers import TERSELY, Upstream, mock_upstream
from support.wire import bare_server

AGENTS_PATH = os.environ.get("REAL_AGENTS_PATH")
MOCKED_HOSTS = (
    "api.anthropic.com",
    "generativelanguage.googleapis.com",
    "bedrock-runtime.eu-west-1.amazonaws.com",
    "us-east5-aiplatform.googleapis.com",
    "own.services.ai.azure.com",
)
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "QWEN_USAGE_STATISTICS_ENABLED": "false",
    "MSWEA_CONFIGURED": "1",
    "MSWEA_COST_TRACKING": "ignore_errors",
    "COPILOT_OFFLINE": "true",
    "CLINE_NO_AUTO_UPDATE": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "METADATA_SERVER_DETECTION": "none",
}


@dataclass
class Network:
    provider: Upstream  # answers for MOCKED_HOSTS
    env: dict[str, str]


@dataclass
class User:
    home: Path
    upstream: Upstream
    network: Network
    setup: Setup

    @property
    def source(self):
        return self.home / "project/calc.py"

    @property
    def turns(self):
        """The requests for a reply that reached either mock."""
        received = self.upstream.received + self.network.provider.received
        return [each for each in received if re.search(rb'"(?:messages|contents|input)"', each.body)]

    def filled(self, text):
        return text.replace("$U", self.upstream.url)

    def write(self, files):
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(self.filled(text))

    def play(self, steps):
        self.upstream.handler = self.network.provider.handler = model = ScriptedModel(steps, self.setup.pages)
        return model

    async def start(self, command, *, terminal=None, **variables):
        env = {name: self.filled(value) for name, value in self.setup.env.items()}
        env |= {"HOME": str(self.home), "PATH": f"{AGENTS_PATH}:/usr/bin:/bin", **QUIET, **self.network.env}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        streams = dict.fromkeys(streams, terminal) if terminal else streams
        how = {"cwd": self.source.parent, "env": env | variables, "start_new_session": True}
        return await asyncio.create_subprocess_exec(*command, **how, **streams)

    async def run(self, command, steps, *, code=0, **variables):
        model = self.play(steps)
        process = await self.start(command, **variables)
        try:
            output = (await asyncio.wait_for(process.communicate(), 180))[0].decode(errors="replace")
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == code, output
        return model, output

    def wrapped(self, *options):
        return [TERSELY, "wrap", *options, self.setup.program, "--", *self.setup.args]

    async def wrap(self, *options, steps=None, **variables):
        return await self.run(self.wrapped(*options), steps or self.setup.script(str(self.source)), **variables)


@pytest.fixture(autouse=True)
def _only_on_request_and_with_no_network():
    if not AGENTS_PATH:
        pytest.skip("runs on request: set REAL_AGENTS_PATH (see docs/agents.md)")
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run real agents inside `unshare -n`"


async def _copy(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)


@pytest.fixture
async def network(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*MOCKED_HOSTS).configure_cert(context)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")

    async def tunnel(reader, writer):
        if (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().removesuffix(":443") not in MOCKED_HOSTS:
            return writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(provider.url.rpartition(":")[2]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async with mock_upstream(context) as provider, bare_server(tunnel) as url:
        env = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1", "NODE_EXTRA_CA_CERTS": str(ca_file)}
        yield Network(provider, env)


@pytest.fixture
def user_of(tmp_path, upstream, network):
    def moved_in(setup, folder=""):
        if not shutil.which(setup.program, path=AGENTS_PATH):
            pytest.skip(f"{setup.program} is not in REAL_AGENTS_PATH")
        user = User(tmp_path / folder, upstream, network, setup)
        user.write(setup.files | {"project/calc.py": SOURCE, "project/test_calc.py": TESTS})
        subprocess.run(["git", "init", "-q", user.source.parent], check=True)
        return user

    return moved_in
