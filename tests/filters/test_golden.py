"""Checks the built-in filters against the captures in tests/golden. Run as a script, it prints what they save.

A capture is `<filter id>/<name>.txt`: `$ command`, `exit code`, then the output. Beside that of a failed run,
`<name>.keep` lists ranges of its lines (`12-40`) that must survive whole. Each `*.list` names captures of noisy
commands, chosen by the kind of command and not by the result.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from tersely.engines import CompressedOutput, compress_output
from tersely.filters import load_filters

GOLDEN = Path(__file__).parents[1] / "golden"
INTENSITIES = ("minimal", "standard", "aggressive")
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
DRAWN_OVER = re.compile(r"^.*\r(?=.)", re.MULTILINE)
SHARED_PREFIX = re.compile(r'\[tersely: the next (\d+) lines each start with "(.*)"\]')
NOT_FOR_COMMANDS = {"read-gutter"}


@dataclass(frozen=True)
class Capture:
    path: Path
    command: str
    exit_code: int
    output: str

    @classmethod
    def read(cls, path: Path) -> Capture:
        command, status, output = path.read_bytes().decode().split("\n", 2)  # bytes, so that a CR stays a CR
        assert command.startswith("$ ") and status.startswith("exit "), f"{path} lacks its two first lines"
        return cls(path, command.removeprefix("$ "), int(status.removeprefix("exit ")), output)

    @property
    def filter_id(self) -> str:
        return self.path.parent.name

    def __str__(self) -> str:
        return self.path.relative_to(GOLDEN).as_posix()

    def failure_blocks(self) -> list[str]:
        sidecar = self.path.with_suffix(".keep")
        lines = ["", "", *plain(self.output).split("\n")]
        blocks = []
        for span in sidecar.read_text().split() if sidecar.exists() else []:
            first, _, last = span.partition("-")
            start, end = int(first), int(last or first)
            assert 3 <= start <= end <= len(lines), f"{sidecar}: {span} is outside the output"
            blocks.append("\n".join(lines[start - 1 : end]))
        return blocks


def plain(text: str) -> str:
    """The text as a terminal would show it."""
    return DRAWN_OVER.sub("", ESCAPE.sub("", text).replace("\r\n", "\n"))


def with_prefixes(text: str) -> str:
    """Puts back on each line a prefix that the fold engine stated once."""
    lines, prefix, remaining = [], "", 0
    for line in text.split("\n"):
        if remaining:
            lines.append(prefix + line)
            remaining -= 1
        elif stated := SHARED_PREFIX.fullmatch(line):
            remaining, prefix = int(stated[1]), stated[2]
        else:
            lines.append(line)
    return "\n".join(lines)


CAPTURES = {str(capture): capture for capture in map(Capture.read, sorted(GOLDEN.glob("*/*.txt")))}
FAILED = [capture for capture in CAPTURES.values() if capture.exit_code or capture.path.with_suffix(".keep").exists()]


@cache
def compressed(capture: Capture, intensity: str) -> CompressedOutput:
    return compress_output(capture.output, command=capture.command, exit_code=capture.exit_code, intensity=intensity)


@cache
def categories() -> dict[str, str]:
    return {item.id: item.spec.category for item in load_filters().filters if item.builtin}


def noisy() -> list[Capture]:
    return [CAPTURES[name] for listing in sorted(GOLDEN.glob("*.list")) for name in listing.read_text().split()]


def saved(captures: Iterable[Capture], intensity: str) -> float:
    """The share of tokens removed, pooled over these captures."""
    results = [compressed(capture, intensity) for capture in captures]
    return 1 - sum(result.compressed_tokens for result in results) / sum(result.original_tokens for result in results)


def test_every_folder_names_a_filter():
    assert {capture.filter_id for capture in CAPTURES.values()} <= set(categories())


def test_every_filter_has_a_capture():
    filed = {capture.filter_id for capture in CAPTURES.values()}
    picked = {compressed(capture, "standard").filter_id for capture in CAPTURES.values()}
    assert set(categories()) - NOT_FOR_COMMANDS - filed - picked == set()


@pytest.mark.parametrize("capture", CAPTURES.values(), ids=str)
def test_only_the_expected_filter_shortens(capture):
    result = compressed(capture, "standard")
    if result.rules:
        assert result.filter_id == capture.filter_id


@pytest.mark.parametrize("capture", CAPTURES.values(), ids=str)
def test_output_neither_grows_nor_vanishes(capture):
    for intensity in INTENSITIES:
        result = compressed(capture, intensity)
        assert result.compressed_tokens <= result.original_tokens, intensity
        assert result.text.strip() or not capture.output.strip(), intensity


@pytest.mark.parametrize("capture", FAILED, ids=str)
def test_failures_stay_whole(capture):
    blocks = capture.failure_blocks()
    assert blocks or not capture.output.strip(), "a failed run needs a .keep file"
    for intensity in INTENSITIES:
        text = with_prefixes(plain(compressed(capture, intensity).text))
        for block in blocks:
            assert f"\n{block}\n" in f"\n{text}\n", intensity


def assert_whole(captures, command, intensity):
    """Through rtk alone, so that a failure cannot stand as a reference."""
    text = "".join(capture.output for capture in captures)
    settings = {"foldConfig": {"references": False, "prefixes": False}}
    result = compress_output(text, command=command, exit_code=1, intensity=intensity, settings=settings)
    for block in (block for capture in captures for block in capture.failure_blocks()):
        assert f"\n{block}\n" in f"\n{plain(result.text)}\n", (command, intensity)
    return result


@pytest.mark.parametrize("capture", FAILED, ids=str)
def test_failures_stay_whole_whatever_command_printed_them(capture):
    for command in (" ", "make check", "./run-it"):
        assert_whole([capture], command, "aggressive")


@pytest.mark.parametrize("intensity", ["standard", "aggressive"])
@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ("ruff check . && pytest -v", "ruff/ruff-0.17.8-fail", "test-pytest/pytest-9.2.0-verbose-fail"),
        ("make check", "ruff/ruff-0.17.8-fail", "test-pytest/pytest-9.2.0-verbose-fail"),
        ("make check", "test-pytest/pytest-9.2.0-verbose-fail", "ruff/ruff-0.17.8-fail"),
        ("npm run check", "biome/biome-2.6.12-fail", "test-vitest/vitest-4.1.12-verbose-fail"),
        ("npm test", "test-vitest/vitest-4.1.12-verbose-fail", "playwright/playwright-1.66.1-verbose-fail"),
        ("go test -v ./...; cargo test", "test-go/go-1.26.3-verbose-fail", "test-cargo/cargo-1.95.0-fail"),
    ],
)
def test_tools_that_share_an_output_each_keep_their_failures_and_lose_their_noise(command, first, second, intensity):
    result = assert_whole([CAPTURES[f"{first}.txt"], CAPTURES[f"{second}.txt"]], command, intensity)
    assert result.compressed_tokens < result.original_tokens / 2


@pytest.mark.parametrize(("intensity", "floor"), [("standard", 0.84), ("aggressive", 0.88)])
def test_noisy_commands_shrink(intensity, floor):
    assert saved(noisy(), intensity) >= floor


def savings_table() -> str:
    rows = [
        "| Set | Category | Captures | Tokens | " + " | ".join(f"`{name}`" for name in INTENSITIES) + " |",
        "|---|---|" + "--:|" * (2 + len(INTENSITIES)),
    ]
    for title, captures in (("All", list(CAPTURES.values())), ("Noisy", noisy())):
        groups: dict[str, list[Capture]] = {}
        for capture in captures:
            groups.setdefault(categories()[capture.filter_id], []).append(capture)
        for category, group in [*sorted(groups.items()), ("**total**", captures)]:
            tokens = sum(compressed(capture, "standard").original_tokens for capture in group)
            shares = " | ".join(f"{saved(group, intensity):.1%}" for intensity in INTENSITIES)
            rows.append(f"| {title} | {category} | {len(group)} | {tokens:,} | {shares} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(savings_table())
