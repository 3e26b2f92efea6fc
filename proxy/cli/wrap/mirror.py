"""A stand-in for an agent's folder, for an agent that reads its base URL only from a file that it also saves.

That one file is a copy with the proxy's URLs in it, among links to all the others. Afterwards, what the agent changed
goes to its own folder, with its own URLs.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....config.errors import InvalidInput
from ....config.files import make_private_folder, write_atomically
from .launch import Launch
from .their_files import parse_json, text_of

_ABSENT: Any = object()


def mirror(launch: Launch, file: Path, pointed: str, restored: Callable[[str], str]) -> Path:
    """Return the copy of this JSON file, with the text `pointed`. `restored` undoes that in a text that was saved."""
    copy = launch.write(f"mirror/{file.name}", pointed)
    for path in file.parent.glob("*"):
        if not path.name.startswith(file.name):
            (copy.parent / path.name).symlink_to(path)
    launch.afterwards.callback(_keep_other_files, copy, file.parent)
    launch.afterwards.callback(_keep_changes, copy, file, text_of(file), restored)
    return copy


def mirror_with_url(launch: Launch, file: Path, own: str, ours: str) -> Path:
    """The URL is replaced in the text, so that comments come back with it."""
    pointed = _with_string(text := text_of(file), own, ours)
    plain = _with_string(json.dumps(parse_json(text, file), indent=2), own, ours)
    if parse_json(pointed, file) != json.loads(plain):  # it spells the URL with escapes
        pointed = plain
    return mirror(launch, file, pointed, lambda saved: _with_string(saved, ours, own))


def _with_string(text: str, old: str, new: str) -> str:
    return text.replace(json.dumps(old), json.dumps(new))


def _keep_changes(copy: Path, file: Path, before: str, restored: Callable[[str], str]) -> None:
    after, now = text_of(copy), text_of(file)
    try:
        after = restored(after)
        base, ours, theirs = (parse_json(text, file) for text in (before, after, now))
    except InvalidInput as error:
        write_atomically(aside := file.with_name(f"{file.name}.unsaved"), after.encode())
        raise InvalidInput(f"{error}; this run's settings are in {aside}") from error
    if ours == base or not copy.exists():
        return
    if theirs != base:  # another session saved it meanwhile. Merging drops comments, so that version is kept too
        write_atomically(file.with_name(f"{file.name}.before-merge"), now.encode())
        after = json.dumps(_merged(base, ours, theirs), indent=2, ensure_ascii=False)
    target = file.resolve()
    mode = (target if target.exists() else copy).stat().st_mode
    write_atomically(target, after.encode())
    target.chmod(mode)


def _merged(base: Any, ours: Any, theirs: Any) -> Any:
    """Where both changed one value, ours is the later."""
    if ours == base:
        return theirs
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return ours
    sides = (base if isinstance(base, dict) else {}, ours, theirs)
    values = {key: _merged(*(side.get(key, _ABSENT) for side in sides)) for key in theirs | ours}
    return {key: value for key, value in values.items() if value is not _ABSENT}


def _keep_other_files(copy: Path, folder: Path) -> None:
    for path in copy.parent.iterdir():
        if path.is_symlink() or path.name.startswith(copy.name):
            continue
        make_private_folder(folder)
        if path.is_dir():
            shutil.copytree(path, folder / path.name, dirs_exist_ok=True)
        else:
            shutil.copy2(path, folder)
