"""One request and its reply, as noted on the way."""

import secrets
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ...config.rtk import RtkConfig
from ...engines.pipeline.runner import PipelineResult
from ...engines.pipeline.stats import stats_of
from ..conversations.clients import Client, printable
from ..conversations.conversation import Conversation
from ..protocols.document import Document
from ..protocols.usage import Usage, UsageReader
from .rows import ProviderUsage, RequestRow

_LONGEST_NAME, _LONGEST_PROBLEM = 120, 300


class Payer(NamedTuple):
    key: str = ""  # a salted hash of the credential
    is_login: bool = False
    priced_as: str = ""  # the seller, as the price data names it


class Caching(NamedTuple):
    """How a request asks the provider to cache it. Lifetimes are in seconds, and 0 without marks."""

    marks: Literal["none", "client", "ours"] = "none"
    own_lifetime: int = 0  # what the client asked for
    lifetime: int = 0
    stake: float = 0  # US dollars of the key's balance that this may cost, until it is booked


@dataclass
class Exchange:
    at: float
    method: str
    route: str
    billed: bool  # a call to a model, and so worth a row in the stats
    model: str = ""
    combo: str = ""
    source: str = ""
    status: int = 0
    problem: str = ""
    seconds: float = 0
    duration_ms: float = 0
    client: Client = field(default_factory=Client)
    payer: Payer = field(default_factory=Payer)
    caching: Caching = field(default_factory=Caching)
    staking_key: str = ""  # whose balance holds the open stake of `caching`
    conversation: Conversation | None = None
    document: Document | None = None
    outcome: PipelineResult | None = None
    retention: RtkConfig | None = None
    hidden_tools: frozenset[str] = frozenset()
    refreshes_before: int = 0  # since the conversation's last request
    is_refresh: bool = False
    reader: UsageReader | None = None

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300

    @cached_property
    def usage(self) -> Usage | None:
        """Once the reply has ended."""
        return self.reader.usage() if self.reader and self.succeeded else None

    def row(self) -> RequestRow:
        """This counts tokens, so it belongs off the request's path."""
        conversation, billed = self.conversation, self.usage and self.usage.billed
        return RequestRow(
            id=f"{int(self.at * 1e6):014x}{secrets.token_hex(4)}",
            at=self.at,
            method=self.method,
            route=printable(self.route, _LONGEST_NAME),
            model=printable(self.model, _LONGEST_NAME),
            combo=self.combo,
            source=self.source,
            status=self.status,
            problem=printable(self.problem, _LONGEST_PROBLEM),
            seconds=round(self.seconds, 3),
            stats=stats_of(self.outcome, self.duration_ms) if self.outcome else None,
            usage=ProviderUsage.model_validate(dict(zip(ProviderUsage.model_fields, billed))) if billed else None,
            is_refresh=self.is_refresh,
            conversation=conversation.id if conversation else "",
            key=self.payer.key,
            agent=conversation.agent if conversation else self.client.agent,
            project=conversation.project if conversation else "",
        )
