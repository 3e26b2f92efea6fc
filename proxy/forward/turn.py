"""One request on its way, and what a stage on the whole request may do with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import aiohttp
from multidict import MultiMapping

from ...config.combos import Combo
from ...config.errors import Refusal
from ...config.settings import Settings
from ..cache.lessons import Feature
from ..cache.marking import MarkPlan
from ..conversations.conversation import ToolChoice
from ..protocols.document import Edit
from ..protocols.protocol import Protocol, Purpose
from ..protocols.toolset import Tool
from ..settings.active import Plan
from ..telemetry.exchange import Exchange
from ..upstream.client import Outgoing
from ..upstream.routing import Destination


@dataclass(slots=True)
class Turn:
    """What is decided about it is noted in its `exchange`, which outlives it."""

    protocol: Protocol
    purpose: Purpose
    method: str
    target: str  # the path, without a combo's prefix, and the query
    headers: MultiMapping[str]
    exchange: Exchange
    body: bytes | aiohttp.StreamReader | None = None  # as received
    combo: Combo | None = None
    plan: Plan | None = None
    destinations: list[Destination] = field(default_factory=list)
    cold_turns: frozenset[int] = frozenset()
    mark_plan: MarkPlan = field(default_factory=MarkPlan)
    marks_refused: Feature | None = None
    hidden: list[Tool] = field(default_factory=list)
    deferred: list[Tool] = field(default_factory=list)
    other_tools: ToolChoice | None = None  # tried after a refusal
    edits: list[Edit] = field(default_factory=list)  # those of the last sending, besides new texts
    sent: Outgoing | None = None  # last

    @classmethod
    def begun(
        cls, protocol: Protocol, method: str, path: str, target: str, headers: MultiMapping[str], at: float
    ) -> Self:
        purpose = protocol.purpose(method, path)
        route = path.removeprefix("/v1/")
        return cls(
            protocol, purpose, method, target, headers, Exchange(at, method, route, purpose in ("turn", "compaction"))
        )

    @property
    def settings(self) -> Settings:
        assert self.plan
        return self.plan.policy.settings

    @property
    def is_off(self) -> bool:
        """Then only signed history keeps it from going out byte for byte, and it causes no other request."""
        return not self.exchange.outcome or self.exchange.outcome.mode == "off"

    @property
    def is_signed(self) -> bool:
        return bool(self.exchange.outcome and self.exchange.outcome.signed_until)

    def outgoing(self, destination: Destination) -> Outgoing:
        return Outgoing(self.protocol, destination, self.method, self.target, self.headers, self.body)


class RequestStage:
    """Works on a whole request that has been read. A stage overrides what it needs."""

    def needs_conversation(self, turn: Turn) -> bool:
        """Otherwise the conversation may be found only once the reply has ended."""
        return False

    async def decide(self, turn: Turn, destination: Destination) -> None:
        """Before each sending. Every stage decides before any is asked for its edits."""

    def edits(self, turn: Turn) -> Sequence[Edit]:
        return ()

    def withdraws(self, turn: Turn, error: bytes) -> bool:
        """After the upstream has refused the request as invalid: whether to decide otherwise and try once more."""
        return False

    async def accepted(self, turn: Turn) -> None:
        """The upstream has begun to answer with success."""

    def finished(self, turn: Turn) -> None:
        """The reply has ended, or the request has failed."""


def too_large(limit: int) -> Refusal:
    return Refusal(413, f"the body is over tersely's limit of {limit} bytes (maxBodyBytes)")
