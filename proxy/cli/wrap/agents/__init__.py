"""The agents that `wrap` knows, by the name of their program. Each entry points a `Launch` at its routes."""

from collections.abc import Callable

from .. import variables
from ..launch import Launch
from . import aider, claude, codex, mini, opencode, qwen

AGENTS: dict[str, Callable[[Launch], None]] = {
    "claude": claude.point,
    "codex": codex.point,
    "opencode": opencode.point,
    "qwen": qwen.point,
    "aider": aider.point,
    "mini": mini.point,
}
ANY_COMMAND = variables.point_any
