"""Loads what the first request would otherwise wait for."""

from ...engines.model.conversation import Entry
from ...engines.pipeline.library import shell_call
from ...engines.pipeline.runner import Pipeline
from ...engines.pipeline.stats import stats_of
from ..settings.active import ActiveSettings
from ..telemetry.prices import price_data

# Rules and the tokenizer's tables are built on first use: the largest at the first word that is not one token.
REHEARSAL = [
    Entry("assistant", "Now I will just run the tests again, in order to see whether tersely starts."),
    Entry("assistant", calls=(shell_call("call", "pytest -v"),)),
    Entry("tool", "collected 20 items\n" + "test_start.py::test_starts PASSED\n" * 20 + "20 passed in 0.1s\n", "call"),
]


def warm_up(active: ActiveSettings) -> None:
    price_data()
    active.catalogue.warm()
    stats_of(Pipeline().run(REHEARSAL, active.policy(active.settings.in_mode("stacked"))), 0)
