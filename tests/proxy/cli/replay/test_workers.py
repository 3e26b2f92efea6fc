import json
import subprocess

from support.caching import Cache
from support.conversations import messages_body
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
