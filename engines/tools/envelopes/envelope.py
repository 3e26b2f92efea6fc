"""An opened result, and what one agent's file tells of the agent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..actions import Action
from ..paths import PathNames


class Output(NamedTuple):
    text: str
    exit_code: int | None = None
    action: Action | None = None  # where it answers one call of a batch


Piece = str | Output
UNCOUNTABLE = 1 << 30  # as `printed`: no later result of the batch can be tied to its call


@dataclass(slots=True)
class Envelope:
    """Outputs, and the text that stands before, between and after them."""

    pieces: list[Piece]
    process_id: str = ""
    script: str = ""  # where the envelope names the command
    escaped: bool = False  # the original holds the outputs as JSON strings
    least_saved: int | None = 0  # tokens that its own text has lost; None if only counting can tell
    printed: int = 0  # the results of a batch that it holds

    @property
    def outputs(self) -> list[Output]:
        return [piece for piece in self.pieces if not isinstance(piece, str)]

    def close(self, outputs: Iterable[str]) -> str:
        texts = iter(outputs)
        return "".join([piece if isinstance(piece, str) else next(texts) for piece in self.pieces])


@dataclass(slots=True)
class Precedents:
    """What the conversation has shown before this result."""

    wraps_in_json: dict[str, bool] = field(default_factory=dict)  # by tool; one bare result makes it false for good
    paths: PathNames = field(default_factory=PathNames)
    printed: int = 0  # results of a batch in the earlier parts of this result


@dataclass(frozen=True, slots=True)
class Agent:
    """A program may print anything, so `open` sees only the results of the agent's own tools."""

    tools: tuple[str, ...] = ()  # an empty name stands for every tool that no agent lists
    open: Callable[[str, Action, Precedents], Envelope | None] = lambda *_: None
    # Regexes for notices around an output, with a group for an exit code. They stay, so any tool may have one.
    leading: tuple[str, ...] = ()
    trailing: tuple[str, ...] = ()
    # For output that arrives as a user's words; the flag says that the reply before it held a command.
    open_message: Callable[[str, bool], Envelope | None] | None = None


def exit_code(written: object) -> int | None:
    digits = str(written).removeprefix("-")
    return int(str(written)) if digits.isdecimal() and len(digits) <= 10 else None


def status(code: object, seconds: float = 0) -> str:
    took = f"{seconds:.1f} s" if seconds >= 1 else ""
    if code is None:
        return took and f"Wall time {took}\n"
    return f"Exit code {code} after {took}\n" if took else f"Exit code {code}\n"
