import asyncio

import pytest

from support.conversations import chat_body, numbered, read, results_of, source_file
from support.stores import run_tersely


@pytest.mark.parametrize("retention", ["never", "failures", "always"])
async def test_a_folded_read_is_kept_redacted_only_if_asked(either_proxy, upstream, data_dir, store_env, retention):
    proxy, text = either_proxy, numbered(f"password = 'hunter2'\n{source_file()}")
    await proxy.configure(rtkConfig={"rawOutputRetention": retention})
    await proxy.post("/v1/chat/completions", chat_body([read("app.py", text)]))
    (row,) = (await proxy.api("GET", "/analytics/requests"))["requests"]
    path = f"/analytics/requests/{row['id']}/results/0"
    if retention == "always":
        original, sent = (each.replace("hunter2", "[REDACTED]") for each in (text, *results_of(upstream.last.json)))
        assert await proxy.api("GET", path) == {"original": original, "sent": sent, "isCut": False}
        await asyncio.to_thread(run_tersely, data_dir, "raw", "--purge", env=store_env)
    await proxy.api("GET", path, status=404)
