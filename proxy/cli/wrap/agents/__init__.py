"""The agents that `wrap` knows, by the name of their program. Each entry points a `Launch` at its routes."""

from collections.abc import Callable

from .. import variables
from ..launch import Launch
from . import claude, codex, opencode, qwen

AGENTS: dict[str, Callable[[Launch], None]] = {
    "claude": claude.point,
    "codex": codex.point,
    "opencode": opencode.point,
    "qwen": qwen.point,
    "aider": variables.point_aider,
    "mini": variables.point_mini,
}
ANY_COMMAND = variables.point_any
