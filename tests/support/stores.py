"""Sample output and filters, and ways to run tersely against a store that misbehaves."""

import contextlib
import ctypes
import os
import subprocess

from tersely.proxy.store.database import StoreError

from .conversations import pytest_log, shell
from .servers import TERSELY, clean_environment

WIDGET_FILTER = """schema_version = 1
[filters.widget]
match_command = "^widget"
strip_lines_matching = ["^polishing"]
[[tests.widget]]
name = "drops polishing"
input = "polishing a\\ndone"
expected = "done"
"""
WIDGET_OUTPUT = (
    "".join(f"polishing part {n} of the {'left' if n % 2 else 'right'} widget\n" for n in range(40)) + "done\n"
)


def suite(n):
    """A test run that mode `rtk` shortens, and that repeats no other."""
    return shell(f"pytest -v tests/part{n}", pytest_log(30 + n).replace("test_app", f"test_part{n}"))


def obey_file_modes():
    """As `preexec_fn`: root ignores modes unless it gives up that capability."""
    if os.geteuid() == 0:
        drop_from_bounding_set, override_modes = 24, 1
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, override_modes, 0, 0, 0) == 0


@contextlib.contextmanager
def read_only(folder):
    modes = {path: path.stat().st_mode for path in [folder, *folder.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


@contextlib.contextmanager
def failing(database, *methods):
    async def fail(*arguments, **options):
        raise StoreError("database or disk is full")

    for method in methods:
        setattr(database, method, fail)
    try:
        yield
    finally:
        for method in methods:
            delattr(database, method)


def run_tersely(data_dir, *arguments, env=None, **options):
    environment = clean_environment(data_dir, **(env or {}))
    return subprocess.run([TERSELY, *arguments], env=environment, capture_output=True, text=True, timeout=60, **options)
