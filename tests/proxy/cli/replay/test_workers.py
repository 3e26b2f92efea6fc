import json
import os
import signal
import subprocess

import psutil
import pytest

from support.caching import Cache
from support.conversations import chat_body, messages_body, pytest_log, shell
from support.replaying import LOG, claude_log, turns, user
from support.servers import TERSELY, clean_environment
from support.stores import suite


def test_the_result_is_the_same_with_any_number_of_workers(save, data_dir):
    def task(name, steps):
        return [body | {"messages": [user(name), *body["messages"][1:]]} for body in turns(messages_body, steps)]

    def log(name, start, steps):
        cache, bodies = Cache(), [body | {"cache_control": {"type": "ephemeral"}} for body in task(name, steps)]
        times = [start + 200 * n**1.3 for n in range(len(bodies))]
        return claude_log(name, [(at, body["messages"], cache.usage(body, at)) for at, body in zip(times, bodies)])

    steps = [suite(n) for n in range(6)]
    save("large.jsonl", [body for n in range(8) for body in task(f"Task {n}.", steps[n % 3 :])][::-1])
    save("copy.jsonl", log("a", 1.79e9, steps[:3]))
    save("cut.jsonl", b"{")
    for n, name in enumerate("abc"):
        folder = save(f"{name}.jsonl", log(name, 1.79e9 + 100 * n, steps)).parent

    def output(jobs, *flags):
        command = [TERSELY, "replay", folder, "--jobs", str(jobs), "--mode", "rtk", *flags]
        done = subprocess.run(command, env=clean_environment(data_dir), check=True, capture_output=True)
        return done.stdout, done.stderr

    alone = output(1, "--json")
    assert json.loads(alone[0])["recorded"]["modes"]["rtk"]["refreshes"] > 0
    assert output(4, "--json") == alone
    assert output(2, "--diff") == output(1, "--diff")


def test_the_temporary_files_are_removed(save, data_dir, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    env = clean_environment(data_dir, TMPDIR=str(temporary))
    subprocess.run([TERSELY, "replay", save("a.jsonl", LOG), "--jobs", "2"], env=env, check=True, capture_output=True)
    assert list(temporary.iterdir()) == []


@pytest.mark.skipif(not hasattr(os, "killpg"), reason="needs signals")
@pytest.mark.parametrize(
    ("stop", "message"),
    [
        (lambda replay: os.killpg(replay.pid, signal.SIGINT), "Aborted!"),
        (lambda replay: replay.terminate(), ""),
        (lambda replay: replay.children()[0].kill(), "a worker ended early"),
    ],
    ids=["Ctrl-C", "terminated", "a worker is killed"],
)
def test_it_ends_cleanly_when_stopped_halfway(save, data_dir, tmp_path, stop, message):
    """A diff that nobody reads holds it up, with workers that are writing their results."""
    for n in range(6):
        folder = save(f"{n}.json", [chat_body([shell(f"pytest -v {n}", pytest_log(5000))])]).parent
    (temporary := tmp_path / "temporary").mkdir()
    command = [TERSELY, "replay", folder, "--diff", "--mode", "rtk", "--jobs", "2"]
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    how["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"
    replay = psutil.Popen(command, env=clean_environment(data_dir, TMPDIR=str(temporary)), **how)
    replay.stdout.readline()
    stop(replay)
    errors = replay.communicate(timeout=120)[1]  # which waits for the workers too, since they hold the same pipes
    assert replay.returncode and message in errors and "Traceback" not in errors
    assert list(temporary.iterdir()) == []
