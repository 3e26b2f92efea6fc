import re

import pytest

from support.servers import proxy_here
from support.wire import CHAT, HELLO, bare_server


@pytest.mark.parametrize(("answers", "statuses", "connections"), [(1, [200, 200], 2), (0, [502, 502], 2)])
async def test_only_a_stale_pooled_connection_is_tried_again(data_dir, answers, statuses, connections):
    opened = []

    async def serve(reader, writer):
        """It closes a connection just as the request after its last answer arrives."""
        opened.append(writer)
        for left in range(answers, -1, -1):
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}" * bool(left))

    async with bare_server(serve) as url, proxy_here(data_dir, url) as proxy:
        assert [(await proxy.post(CHAT.path, HELLO)).status for _ in statuses] == statuses
    assert len(opened) == connections


async def test_an_unstreamed_call_may_take_an_hour(proxy):
    assert proxy.services.client.session.timeout.sock_read > 3600
