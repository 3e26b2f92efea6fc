"""Reads the few settings that matter from agents' own files. What cannot be read for certain is never guessed."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ....config.errors import InvalidInput
from ....config.model import Json
from .routes import Unclear

Mention = tuple[str, str]  # where, and the value

_JSON_EXTRAS = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


def text_of(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig") if path.is_file() else ""
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{path}: the file is not UTF-8") from error
    if "\0" in text:
        raise InvalidInput(f"{path}: the file is not UTF-8")
    return text


def parse_json(text: str, where: object) -> Json:
    """Agents allow comments and trailing commas."""
    return _parsed(json.loads, _JSON_EXTRAS.sub(r"\1", _JSON_EXTRAS.sub(r"\1", text)).strip() or "{}", where)


def read_json(path: Path) -> Json:
    return parse_json(text_of(path), path)


def read_toml(path: Path) -> Json:
    return _parsed(tomllib.loads, text_of(path), path)


def _parsed(parse: Callable[[str], Any], text: str, where: object) -> Json:
    try:
        parsed = parse(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{where}: {error}") from error
    if not isinstance(parsed, dict):
        raise InvalidInput(f"{where}: it must hold an object")
    return parsed


def table(values: Any, *path: str) -> Json:
    """The object at a path, or an empty one."""
    for key in path:
        values = values.get(key) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}


def in_text(text: str, where: object, names: Iterable[str]) -> list[Mention]:
    """Every `NAME=value` or `name: value`, as dotenv files, YAML and arguments have them."""
    assignment = re.compile(
        rf"""(?<![\w-])({"|".join(names) or "(?!)"})["']?[ \t]*(?:=[ \t]*|:\s*)["']?([^\s"',\]}}]*)"""
    )
    uncommented = re.sub(r"(?m)(?:^|[ \t])#.*", "", text)
    return [(f"{name} in {where}", value) for name, value in assignment.findall(uncommented) if value]


def in_files(paths: Iterable[Path], names: Iterable[str]) -> list[Mention]:
    return [mention for path in dict.fromkeys(paths) for mention in in_text(text_of(path), path, names)]


def in_variables(env: Mapping[str, str], names: Iterable[str]) -> list[Mention]:
    return [(name, env[name]) for name in names if env.get(name)]


def agreed(mentions: Iterable[Mention], default: str) -> str:
    """The one base URL that all of them name."""
    places = {url.rstrip("/"): where for where, url in mentions}
    if len(places) > 1:
        raise Unclear(f"{' and '.join(places.values())} name different base URLs")
    return next(iter(places), default)


def project_folders(start: Path) -> list[Path]:
    """From a folder up to the root of its repository; outside one, only itself."""
    folders = [start, *start.parents]
    return folders[: next((at for at, folder in enumerate(folders) if (folder / ".git").exists()), 0) + 1]
