"""The figures of a replay, as `--json` prints them. Their names are those of `tersely stats` where both have them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from ....config.model import Report
from ....config.settings import AgingConfig
from ....engines.pipeline.stats import percent
from ...telemetry.analytics import Misses
from ...telemetry.money import Money
from ...telemetry.rows import ProviderUsage, Savings, Spend
from .files import SkippedPath
from .invoice import Invoice, ReplaySums
from .measuring import FileFindings

_DIGITS = 9


class UnusedTool(Report):
    agent: str
    name: str
    spent: float


class WithTersely(Money):
    saved_by_lever: Savings
    refreshes: int


class InvoiceReport(Report):
    requests: int
    spent: float
    at_list_prices: bool
    subscription_requests: int
    assumed_api_key_requests: int
    usage: ProviderUsage
    spent_by_cause: Spend
    misses_by_cause: dict[str, Misses]
    spent_by_agent: dict[str, float]
    spent_by_model: dict[str, float]
    unused_tools: list[UnusedTool]
    unpriced_requests: int
    unpriced_models: list[str]
    modes: dict[str, WithTersely]


class InputTokens(Report):
    tokens: int
    cached_tokens: int
    bill: float  # in tokens at the input price, if the cache never expired


class InputTokensSaved(InputTokens):
    tokens_saved_pct: float
    bill_saved_pct: float


class ReplayReport(Report):
    conversations: int
    requests: int
    first_at: float | None
    last_at: float | None
    recorded: InvoiceReport | None
    estimated: InvoiceReport | None
    prices: dict[str, float]
    original: InputTokens
    modes: dict[str, InputTokensSaved]
    skipped: list[dict[str, str]]


@dataclass(slots=True)
class ToolsSeen:
    tokens: dict[tuple[str, int], dict[str, int]] = field(default_factory=dict)
    called: set[tuple[str, str]] = field(default_factory=set)

    def add(self, findings: FileFindings) -> None:
        self.tokens |= findings.tool_tokens
        self.called |= findings.called_tools

    def unused(self, invoice: Invoice) -> list[UnusedTool]:
        spent = defaultdict[tuple[str, str], float](float)
        for (agent, checksum), price in invoice.by_tool_token.items():
            for name, tokens in self.tokens.get((agent, checksum), {}).items():
                spent[agent, name] += 0 if (agent, name) in self.called else tokens * price
        return [UnusedTool(agent=agent, name=name, spent=it) for (agent, name), it in _dearest(spent).items() if it]


def report_of(
    direct: ReplaySums,
    modes: Mapping[str, ReplaySums],
    tools: ToolsSeen,
    skipped: list[SkippedPath],
    prices: AgingConfig,
) -> ReplayReport:
    original = _input_tokens(direct, prices)
    return ReplayReport(
        conversations=direct.conversations,
        requests=direct.recorded.requests + direct.estimated.requests,
        first_at=direct.first_at or None,
        last_at=direct.last_at or None,
        recorded=_invoice(direct.recorded, {name: sums.recorded for name, sums in modes.items()}, tools),
        estimated=_invoice(direct.estimated, {name: sums.estimated for name, sums in modes.items()}, tools),
        prices={"cacheRead": prices.cache_read_price, "cacheWrite": prices.cache_write_price},
        original=original,
        modes={name: _tokens_saved(original, _input_tokens(sums, prices)) for name, sums in modes.items()},
        skipped=[{"path": str(path), "cause": cause} for path, cause in skipped],
    )


def _input_tokens(sums: ReplaySums, prices: AgingConfig) -> InputTokens:
    tokens, cached = sums.tokens, sums.repeated_tokens
    bill = cached * prices.cache_read_price + (tokens - cached) * prices.cache_write_price
    return InputTokens(tokens=tokens, cached_tokens=cached, bill=round(bill, 2))


def _tokens_saved(original: InputTokens, sent: InputTokens) -> InputTokensSaved:
    return InputTokensSaved(
        **dict(sent),
        tokens_saved_pct=percent(original.tokens - sent.tokens, original.tokens),
        bill_saved_pct=percent(original.bill - sent.bill, original.bill),
    )


def _invoice(direct: Invoice, modes: Mapping[str, Invoice], tools: ToolsSeen) -> InvoiceReport | None:
    if not direct.requests:
        return None
    return InvoiceReport(
        requests=direct.requests,
        spent=round(direct.spent, _DIGITS),
        at_list_prices=direct.subscription_requests > 0,
        subscription_requests=direct.subscription_requests,
        assumed_api_key_requests=direct.assumed_api_key_requests,
        usage=ProviderUsage(**dict(zip(ProviderUsage.model_fields, direct.usage))),
        spent_by_cause=Spend(**_dearest(direct.by_cause)),
        misses_by_cause={
            cause: Misses(misses=direct.misses[cause], tokens=direct.missed_tokens[cause], spent=spent)
            for cause, spent in _dearest(direct.by_miss).items()
        },
        spent_by_agent=_dearest(direct.by_agent),
        spent_by_model=_dearest(direct.by_model),
        unused_tools=tools.unused(direct),
        unpriced_requests=direct.unpriced.total(),
        unpriced_models=sorted(direct.unpriced),
        modes={name: _with_tersely(direct, invoice) for name, invoice in modes.items()},
    )


def _with_tersely(direct: Invoice, invoice: Invoice) -> WithTersely:
    money = Money.of(invoice.spent, direct.spent - invoice.spent, at_list_prices=direct.subscription_requests > 0)
    return WithTersely(
        **dict(money), saved_by_lever=Savings(**_dearest(invoice.saved_by_lever)), refreshes=invoice.refreshes
    )


def _dearest[Key](dollars: Mapping[Key, float]) -> dict[Key, float]:
    """From the dearest down."""
    return {key: round(it, _DIGITS) + 0.0 for key, it in sorted(dollars.items(), key=lambda pair: -pair[1])}
