"""What a stage is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from ..tools.actions import Action
from .conversation import Role
from .raw_output import RawOutput


@dataclass(slots=True)
class StageContext:
    """The text's place in the conversation. `action` is None for what an assistant or a user said."""

    role: Role
    action: Action | None = None
    failed: bool = False
    repeatable: bool = True  # whether asking again is safe, and would print the same
    beside_call: bool = False  # the assistant says this just before a call


@dataclass(slots=True)
class StageResult:
    text: str
    techniques: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    filter_id: str = ""  # what the output was recognised as, even if it stays as it is
    lossy: bool = False
    raw: RawOutput | None = None


@dataclass(frozen=True, slots=True)
class Stage:
    engine: str
    run: Callable[[str, StageContext], StageResult | None]
