"""Reads the few settings that matter from agents' own files. What cannot be read for certain is never guessed."""

import json
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from io import StringIO
from pathlib import Path
from typing import Any

import json5
from dotenv.parser import parse_stream
from ruamel.yaml import YAML, YAMLError

from ....config.errors import InvalidInput
from ....config.model import Json
from .routes import Unclear

Mention = tuple[str, str]  # where, and the value


def text_of(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig") if path.is_file() else ""
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{path}: the file is not UTF-8") from error
    if "\0" in text:
        raise InvalidInput(f"{path}: the file is not UTF-8")
    return text


def parse_json(text: str, where: object) -> Json:
    """As people write it, with comments and trailing commas. In a list, a file of comments alone is valid too."""
    values: Any = _parsed(lambda: json5.loads(f"[{text}\n]"), where)
    return _object(values[0] if len(values) == 1 else values or {}, where)


def read_json(path: Path) -> Json:
    return parse_json(text_of(path), path)


def parse_state(text: str, where: object) -> Json:
    """Plain JSON that a program wrote. It may run to megabytes, for which `parse_json` is too slow."""
    return _object(_parsed(lambda: json.loads(text.strip() or "{}"), where), where)


def read_state(path: Path) -> Json:
    return parse_state(text_of(path), path)


def read_toml(path: Path) -> Json:
    text = text_of(path)
    return _parsed(lambda: tomllib.loads(text), path)


def read_yaml(path: Path) -> Json:
    text = text_of(path)
    return _object(_parsed(lambda: YAML(typ="safe").load(text), path) or {}, path)


def _parsed(parse: Callable[[], Any], where: object) -> Any:
    try:
        return parse()
    except YAMLError as error:  # its message quotes the file, which may hold keys
        line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InvalidInput(f"{where}: invalid YAML, or a key that is there twice{line}") from error
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{where}: {str(error).replace('<string>:', 'line ')}") from error


def _object(value: object, where: object) -> Json:
    if not isinstance(value, dict):
        raise InvalidInput(f"{where}: it must hold an object")
    return value


def table(values: Any, *path: str) -> Json:
    """The object at a path, or an empty one."""
    for key in path:
        values = values.get(key) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}


def in_dotenvs(paths: Iterable[Path], names: Collection[str]) -> list[Mention]:
    mentions = []
    for path in dict.fromkeys(paths):
        for binding in parse_stream(StringIO(text_of(path))):
            if binding.error and any(name in binding.original.string for name in names):  # another parser may take it
                raise Unclear(f"line {binding.original.line} of {path} is no plain NAME=value")
            if binding.key in names and binding.value:
                mentions.append((f"{binding.key} in {path}", binding.value))
    return mentions


def in_variables(values: Mapping[str, Any], names: Iterable[str], where: object = "") -> list[Mention]:
    return [(f"{name} in {where}" if where else name, str(values[name])) for name in names if values.get(name)]


def assignments(words: Iterable[object]) -> dict[str, str]:
    """Of the form NAME=value."""
    return {name.strip(): value.strip() for name, _, value in (str(word).partition("=") for word in words)}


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
