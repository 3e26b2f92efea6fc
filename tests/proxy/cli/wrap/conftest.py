import pytest

from support.wrapping import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    machine.install("codex", '#!/bin/sh\necho "$LOGIN" >&2; test -n "$LOGIN"')
    machine.install("opencode", '#!/bin/sh\ncat "$HOME/opencode-$1"')
    machine.install("claude", '#!/bin/sh\ntest "$1" = doctor && echo "Managed settings (remote): $POLICY" || echo 1.0')
    machine.install("pi", '#!/bin/sh\ncat "$HOME/pi-answers"')
    yield machine
    for route in (route for launch in machine.launches for route in launch.routes.opened):
        route.listener.close()
