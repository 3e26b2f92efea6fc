from tersely.engines.pipeline.library import library_policy
from tersely.engines.pipeline.runner import Pipeline
from tersely.proxy.server.warmup import REHEARSAL


def test_the_rehearsal_uses_each_engine_that_loads_late():
    outcome = Pipeline().run(REHEARSAL, library_policy({"defaultMode": "stacked"}, None))
    assert {"caveman", "rtk-filter"} <= {name for each in outcome.changed.values() for name in each.techniques}
