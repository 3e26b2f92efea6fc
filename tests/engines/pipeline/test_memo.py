import pytest

from tersely.engines.pipeline.memo import BoundedCache


def hit_rate(cache, keys, rounds=20):
    hits = 0
    for _ in range(rounds):
        for key in keys:
            hits += cache.pop(key) is not None
            cache.put(key, key, 1)
    return hits / (rounds * len(keys))


@pytest.mark.parametrize(("live", "least"), [(14, 0.95), (18, 0.7), (28, 0.4)])
def test_more_live_conversations_than_fit_lose_only_their_share(live, least):
    assert hit_rate(BoundedCache(14), range(live)) >= least


def test_new_conversations_take_the_place_of_those_that_ended():
    cache = BoundedCache(14)
    hit_rate(cache, range(14))
    hit_rate(cache, range(100, 110))
    assert hit_rate(cache, range(100, 110)) == 1
