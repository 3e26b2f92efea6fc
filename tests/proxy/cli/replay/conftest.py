import pytest

from support.replaying import lines, replay


@pytest.fixture
def save(tmp_path):
    def write(name, rows):
        path = tmp_path / "history" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(rows if isinstance(rows, bytes) else lines(rows).encode())
        return path

    return write


@pytest.fixture
def figures(save):
    """The requests and tokens of some rows in a file of their own."""

    def counted(rows):
        report = replay(save("rows.jsonl", rows), "--mode", "stacked")
        return {key: report[key] for key in ("conversations", "requests", "original", "modes")}

    return counted


@pytest.fixture
def recorded(save):
    """The money of some rows in a file of their own."""
    return lambda rows, *flags: replay(save("rows.jsonl", rows), "--mode", "current", *flags)["recorded"]
