"""`tersely service`, with stand-ins for systemctl and launchctl."""

import plistlib
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from support.servers import free_port
from tersely.proxy.cli import main, service
from tersely.proxy.cli.service.launchd import Launchd
from tersely.proxy.cli.service.manager import Job
from tersely.proxy.cli.service.systemd import Systemd

SYSTEMCTL = """#!/bin/bash
cd "$HOME/.config/systemd/user" 2>/dev/null
stop() { if [ -e ~/pid ]; then kill $(cat ~/pid); rm ~/pid; fi; }
case $2 in
    is-active) test -e ~/pid;;
    disable) stop;;
    restart)
        stop
        start="set -a; . ./tersely.env; cd /; exec $(sed -n 's/^ExecStart=//p' tersely.service)"
        env -i HOME="$HOME" bash -c "$start" >~/log 2>&1 &
        echo $! >~/pid;;
esac
"""
LAUNCHCTL = """#!/bin/sh
case $1 in
    bootstrap) mkdir ~/loaded;;
    bootout) rmdir ~/loaded;;
    print) test -d ~/loaded && echo "state = running";;
esac
"""
ODD = "a b\"c'd\\e$HOME`f`%h;é"


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name, script in (("systemctl", SYSTEMCTL), ("launchctl", LAUNCHCTL)):
        (tmp_path / "bin" / name).write_text(script)
        (tmp_path / "bin" / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=":")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.setattr(service, "_manager", Systemd)
    monkeypatch.chdir(tmp_path)


def tersely(*words, code=0, **env):
    result = CliRunner().invoke(main, ["service", *map(str, words)], env=env, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_it_starts_with_this_shells_options_and_leaves_nothing_behind(tmp_path):
    port, units = free_port(), tmp_path / ".config/systemd/user"
    Path("t.toml").write_text(f'upstreams.main = {{ url = "http://127.0.0.1:{free_port()}", apiKeyEnv = "HELD" }}')
    options = "--port", port, "--config", "t.toml", "--upstream", "main"
    assert tersely("status", code=1) == "not installed\n"
    try:
        assert f"runs at http://127.0.0.1:{port}" in tersely(
            "install", *options, HELD="held", TERSELY_API_KEY=ODD, OPENAI_API_KEY="unused"
        )
        assert f"running at http://127.0.0.1:{port}" in tersely("status", TERSELY_PORT=str(port))
        echo = ["bash", "-c", '. ./tersely.env; echo "$TERSELY_API_KEY,$HELD,$OPENAI_API_KEY"']
        assert subprocess.check_output(echo, cwd=units, env={}, text=True) == f"{ODD},held,\n"
        assert (units / "tersely.env").stat().st_mode & 0o777 == 0o600
        assert "held" not in (units / "tersely.service").read_text()
    finally:
        tersely("uninstall")
    assert not [*units.iterdir()]


def test_what_could_not_start_is_not_installed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in tersely("install", "--port", taken.getsockname()[1], code=1)
    assert "set TERSELY_API_KEY" in tersely("install", "--host", "0.0.0.0", code=1)
    (tmp_path / "bin/systemctl").write_text("#!/bin/sh\necho Failed to connect to bus >&2; exit 1")
    assert "Failed to connect to bus" in tersely("install", "--port", free_port(), code=1)
    assert not (tmp_path / ".config").exists()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    (tmp_path / "bin/systemctl").write_text("#!/bin/sh")
    (tmp_path / "a b%h$c").symlink_to(sys.executable)
    (manager := Systemd()).install(Job([str(tmp_path / "a b%h$c"), ODD], {}, 5))
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", manager.file], env=env, capture_output=True, text=True
    )
    assert "tersely.service" not in done.stdout + done.stderr


def test_a_launchd_agent_is_replaced_and_removed():
    manager, job = Launchd(), Job(["python", ODD], {"TERSELY_API_KEY": "<a&b>"}, 5)
    for _ in range(2):
        manager.install(job)
    agent = plistlib.loads(manager.file.read_bytes())
    assert Job(agent["ProgramArguments"], agent["EnvironmentVariables"], agent["ExitTimeOut"]) == job
    assert (manager.is_active(), manager.file.stat().st_mode & 0o777) == (True, 0o600)
    manager.uninstall()
    assert (manager.is_active(), manager.file.exists()) == (False, False)
