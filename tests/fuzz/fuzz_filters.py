"""Fuzzes the loading of filter files: any file either loads and runs, or becomes a diagnostic.

With `atheris` installed: python tests/fuzz/fuzz_filters.py -max_total_time=60
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tersely", "tomllib"]):
    from tersely.config.rtk import RtkConfig
    from tersely.engines.model.stage import StageContext
    from tersely.engines.rtk.engine import Rtk
    from tersely.engines.tools.actions import shell_action
    from tersely.filters import Catalogue, load_filters, verify

FOLDER = Path(tempfile.mkdtemp())
OUTPUT = "\x1b[1macme é 2\r\n\nstderr: get a\n" + "get b\n" * 4 + "error: x\ud800\n  at 1\ndone"
TOML = """schema_version = 1
[filters.acme]
match_command = %s
replace = [{pattern = %s, replacement = %s}]
match_output = [{pattern = %s, message = "fine", unless = "error"}]
keep_lines_matching = [%s]
truncate_lines_at = 9
head_lines = 1
[[tests.acme]]
name = "empty"
input = ""
expected = ""
"""
JSON = """{"id": "acme", "label": "a", "category": "build", "match": {"commands": [%s]},
"rules": {"replace": [{"pattern": %s, "replacement": %s}], "leadPatterns": [%s], "maxLines": 3, "headLines": 1},
"preserve": {"blocks": [{"start": %s, "end": "^d"}]}, "tests": [{"name": "t", "input": "a é", "expected": ""}]}"""
FIELDS = ("acme", r"(?P<n>a)|\u{e9}", "$1${n}$<n>$$", "^get", "(?i)error")


def check(data):
    """The first byte picks the format, and whether the rest is a whole file or the regexes within a sound one."""
    choice, content = data[0] if data else 0, data[1:]
    name, template = ("filters.toml", TOML) if choice & 1 else ("filters.json", JSON)
    if choice & 2:
        fields = [*content.decode(errors="replace").split("\n"), *FIELDS][: len(FIELDS)]
        content = filled(template, fields)
    path = FOLDER / "rtk" / name
    path.write_bytes(content)
    try:
        catalogue = load_filters(FOLDER)
    finally:
        path.unlink()
    custom = Catalogue([item for item in catalogue.filters if not item.builtin], catalogue.diagnostics)
    verify(custom).model_dump_json()
    result = Rtk(RtkConfig(intensity="aggressive"), custom)(OUTPUT, StageContext("tool", shell_action("acme")))
    assert result is None or result.text.strip()


def filled(template, fields):
    return (template % tuple(json.dumps(field, ensure_ascii=False) for field in fields)).encode()


def seeds():
    folder = FOLDER / "seeds"
    folder.mkdir()
    regexes = "\n".join(FIELDS).encode()
    for choice, content in enumerate([filled(JSON, FIELDS), filled(TOML, FIELDS), regexes, regexes]):
        (folder / str(choice)).write_bytes(bytes([choice]) + content)
    return str(folder)


if __name__ == "__main__":
    (FOLDER / "rtk").mkdir()
    atheris.Setup([*sys.argv, seeds()], check)
    atheris.Fuzz()
