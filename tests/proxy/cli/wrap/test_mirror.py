"""What an agent saves in the stand-in for its folder reaches the folder itself."""

import json
from pathlib import Path

import pytest

from support.wrapping import OTHER, OWN
from tersely.config.errors import UserError

MODELS = {"modelProviders": {"openai": [{"id": "a", "baseUrl": OTHER}, {"id": "b", "baseUrl": OWN}]}}
FILE = ".qwen/settings.json"


def start(machine, settings, **others):
    launch = machine.plan("qwen -m b", files={FILE: settings, **others})
    return launch, Path(launch.env["QWEN_HOME"]) / "settings.json"


@pytest.mark.parametrize("slash", ["/", "\\/"])
def test_unchanged_settings_keep_their_bytes_and_other_files_are_kept(machine, slash):
    settings = "\ufeff" + json.dumps(MODELS).replace("/", slash) + "\r\n"
    launch, copy = start(machine, settings, **{".qwen/QWEN.md": "old"})
    entries = json.loads(copy.read_text())["modelProviders"]["openai"]
    assert [entry["baseUrl"] for entry in entries] == [OTHER, launch.routes.opened[0].url]
    for name in ("QWEN.md", "new.md"):
        copy.with_name(name).write_text("new")
    launch.afterwards.close()
    found = {path.name: path.read_bytes().decode() for path in (machine.home / ".qwen").iterdir()}
    assert found == {"settings.json": settings, "QWEN.md": "new", "new.md": "new"}


def test_a_change_is_saved_through_a_link_with_the_comments_and_the_own_url(machine):
    machine.write({"dotfiles/qwen.json": "", ".qwen/QWEN.md": ""})
    (machine.home / FILE).symlink_to(target := machine.home / "dotfiles/qwen.json")
    target.chmod(0o640)
    launch, copy = start(machine, settings := f"// mine\n{json.dumps(MODELS)}")
    added = ', "model": {"baseUrl": "%s"}}'
    copy.write_text(copy.read_text()[:-1] + added % launch.routes.opened[0].url)
    launch.afterwards.close()
    assert (target.read_text(), target.stat().st_mode & 0o777) == (settings[:-1] + added % OWN, 0o640)


def test_changes_from_two_sessions_are_merged(machine):
    launch, copy = start(machine, MODELS | {"ui": {"theme": "dark", "tips": True, "vim": True}})
    copy.write_text(json.dumps(json.loads(copy.read_text()) | {"ui": {"theme": "light", "tips": True}}))
    machine.write({FILE: MODELS | {"ui": {"theme": "dark", "tips": False, "vim": True}, "new": 1}})
    launch.afterwards.close()
    expected = MODELS | {"ui": {"theme": "light", "tips": False}, "new": 1}
    assert json.loads((machine.home / FILE).read_text()) == expected


def test_broken_settings_are_put_aside(machine):
    launch, copy = start(machine, MODELS)
    copy.write_text('{"ui": ')
    with pytest.raises(UserError, match=r"settings\.json\.unsaved"):
        launch.afterwards.close()
    assert json.loads((machine.home / FILE).read_text()) == MODELS
    assert (machine.home / f"{FILE}.unsaved").read_text() == '{"ui": '
