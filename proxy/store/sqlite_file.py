"""The SQLite file itself: making it, and making it again after it was deleted or damaged."""

import contextlib
import tempfile
import time
from pathlib import Path

import aiosqlite

from ...config.files import make_private_folder
from .migrations import whole_schema

_COMPANIONS = ("-wal", "-shm")


def identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return status.st_dev, status.st_ino


def create(path: Path) -> None:
    if not path.exists():
        make_private_folder(path.parent)
        with contextlib.suppress(PermissionError):  # a volume may belong to someone else
            if not any(path.parent.iterdir()):  # a folder that holds others' files keeps its mode
                path.parent.chmod(0o700)
        path.touch(mode=0o600)


def set_aside(path: Path) -> Path:
    kept = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    for suffix in (*_COMPANIONS, ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{kept}{suffix}")
    return kept


async def make_again(path: Path, still_open: aiosqlite.Connection | None) -> None:
    """From a connection to the deleted file, or else blank. Of processes that do this at once, the first counts."""
    make_private_folder(path.parent)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", suffix=".tmp", delete_on_close=False) as draft:
        draft.close()
        async with aiosqlite.connect(draft.name, check_same_thread=False) as fresh:
            if still_open:
                await still_open.backup(fresh)
            else:
                await fresh.executescript(";".join(("BEGIN", *whole_schema(), "COMMIT")))
        if not path.exists():
            for suffix in _COMPANIONS:  # they belong to the file that is gone
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(draft.name)
