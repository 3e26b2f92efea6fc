import pytest

from support.caching import Provider
from support.servers import proxy_here


@pytest.fixture
def provider(upstream):
    return Provider(upstream)


@pytest.fixture
def started(data_dir, upstream, provider):
    env = {"TERSELY_COMPRESSION": '{"defaultMode": "rtk"}'}
    return lambda: proxy_here(data_dir, f"{upstream.url}/v1", env=env, clock=provider.clock)


@pytest.fixture
async def proxy(started):
    async with started() as running:
        yield running
