"""The ways back to a shortened result: the note, a repeated call, `tersely:raw`, and retained originals."""

import hashlib
import os
import re
import time

import pytest
from click.testing import CliRunner

from support.conversations import chat_messages, pytest_log, shell
from support.rtk import captured, rtk, rtk_settings, sent, service_log
from tersely.config.options import load
from tersely.config.rtk import RtkConfig
from tersely.engines import compress
from tersely.engines.rtk.retention import retained
from tersely.proxy.cli import compress as compress_command
from tersely.proxy.cli import raw as raw_command
from tersely.proxy.store.raw_output import raw_store, read_raw_output

RUN = shell("pytest -v", pytest_log())
VALUE = "Zm9vYmFyQmF6UXV4MTIzNDU2Nzg5MGFi"


def test_the_note_says_what_went_and_how_to_see_it():
    (text,) = sent([RUN])
    assert text.count("[tersely: ") == 1
    note = re.search(r"\[tersely: (\d+) lines of passing tests.* omitted; repeat the command to see all\]\n$", text)
    assert int(note[1]) == pytest_log().count("\n") - (text.count("\n") - 1)


@pytest.mark.parametrize(
    "command", ["pytest -v # tersely:raw", "tersely raw " + "0" * 24, "cd x && tersely raw 1 | tail"]
)
def test_asking_for_raw_output_passes_whole(command):
    assert sent([shell(command, pytest_log())], rtk_settings(intensity="aggressive")) == [pytest_log()]


@pytest.mark.parametrize("command", ["./deploy.sh prod", "python manage.py migrate", "terraform apply"])
def test_output_that_is_unsafe_to_produce_again_is_not_capped(command):
    assert rtk(service_log(), command, intensity="aggressive", enableGrouping=True).text == service_log()


def test_unsafe_output_is_capped_only_if_all_of_it_is_retained():
    config = {"intensity": "aggressive", "rawOutputRetention": "always"}
    result = rtk(service_log(), "./deploy.sh", **config)
    assert result.text.endswith(f"omitted; see all with `tersely raw {result.raws[0].id}`]\n")
    assert rtk(service_log(), "./deploy.sh", **config, rawOutputMaxBytes=1000).text == service_log()


@pytest.mark.parametrize(
    ("command", "way"),
    [
        ("cd api && pytest -v | tail -999", "; repeat the command to see all]"),
        ('psql -c "TRUNCATE orders" && pytest -v', "; to see all, rerun only the `pytest` part with `# tersely:raw`]"),
        ("./all > run.log 2>&1; cat run.log", "; all are in run.log]"),
        ("./all 2>&1 | tee run.log", "; all are in run.log]"),
        ("./all", " omitted]"),
    ],
)
def test_the_note_names_only_a_harmless_way_back(command, way):
    assert sent([shell(command, pytest_log())])[0].endswith(way + "\n")


def test_an_install_loses_known_noise_and_is_not_offered_for_repeating():
    text = rtk(captured("pip/pip-23.2.1-install"), "pip install -r requirements.txt").text
    assert "Collecting" not in text and "Successfully installed" in text and "repeat" not in text


@pytest.mark.parametrize(("retention", "kept"), [("never", [0, 0, 0]), ("failures", [0, 1, 1]), ("always", [1, 1, 1])])
def test_retention(retention, kept):
    runs = [(pytest_log(), 0), (pytest_log(), 1), (captured("test-pytest/pytest-9.2.0-verbose-fail"), None)]
    results = [rtk(text, "pytest -v", exit_code=code, rawOutputRetention=retention) for text, code in runs]
    assert [len(result.raws) for result in results] == kept
    assert rtk(service_log(10), "./tool", rawOutputRetention=retention).raws == ()


def test_stats_hold_one_pointer_however_often_a_text_is_sent():
    stats = compress(chat_messages([RUN, shell("pytest", RUN.output)]), rtk_settings(rawOutputRetention="always")).stats
    digest = hashlib.sha256(RUN.output.encode()).hexdigest()
    pointer = {"id": digest[:24], "bytes": len(RUN.output), "sha256": digest, "redacted": False}
    assert stats.rtk_raw_output_pointers == [pointer]


def test_an_original_is_redacted_and_then_cut_between_characters():
    raw = retained(f"ghp_{VALUE} ééé", 14)
    assert (raw.content.decode(), raw.redacted, raw.whole) == ("[REDACTED] é", True, False)
    text = rtk(pytest_log(), "pytest -v", rawOutputRetention="always", rawOutputMaxBytes=100).text
    assert "repeat the command to see all, or see the start with `tersely raw " in text


def test_the_id_in_the_note_gives_the_original_back(data_dir, monkeypatch):
    monkeypatch.setenv("TERSELY_COMPRESSION", '{"rtkConfig": {"rawOutputRetention": "always"}}')
    shortened = CliRunner().invoke(compress_command.command, ["--command", "pytest -v"], input=pytest_log()).stdout
    raw_id = re.search(r"`tersely raw (\w+)`", shortened)[1]
    assert CliRunner().invoke(raw_command.command, [raw_id]).stdout == pytest_log()
    assert read_raw_output(raw_id, data_dir) == pytest_log()
    assert read_raw_output("0" * 24, data_dir) is None and read_raw_output(f"../raw-output/{raw_id}", data_dir) is None


@pytest.mark.parametrize(
    "template",
    [
        "Authorization: Bearer {}",
        "curl -H 'authorization: basic {}'",
        "sent Bearer {} twice",
        "Basic {}",
        "key sk-{}",
        "key sk-ant-api03-{}",
        "key AIza{}",
        "slack xoxb-12-{}",
        "https://hooks.slack.com/services/T0/B0/{}",
        "github ghp_{}",
        "github github_pat_{}",
        "aws_secret_access_key = {}",
        "jwt eyJhbGciOi.eyJzdWIiOi.{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "postgres://app:{}@db.example/app",
        "redis://:p@{}@db.example",
        "token={}",
        '\x1b[1;34m"token"\x1b[0m: \x1b[32m"{}"\x1b[0m',
        "\x1b[31mghp_{}\x1b[0m",
        '{{"msg":"a\\nghp_{}"}}',
        "SECRET_KEY_BASE={}",
        "postgres://app:a/{}@db.example/app",
        '"password":\n  "{}"',
        "password: |\n  {}",
        "token=b'{}'",
        '{{"password": ["a", "{}"]}}',
        "  password: my {} phrase",
        "DB_PASSWORD='two words {}'",
        "client_secret: {}",
        "password => '{}'",
        '{{"password": "a \\" {}", "user": "app"}}',
        '{{\\"token\\":\\"{}\\"}}',
        "https://api.example/?access_token={}",
        *("DB_PASS={}", "MYSQL_PWD={}", "SLACK_TOKEN_PROD={}", "PASSWORD_2={}", "STRIPE_KEY={}", "Uid=a;Pwd={};"),
        *("tool --password {}", "tool --api-key '{} b' -v", "curl -su a:{} host", "curl --user=a:{}"),
        *("mysql -u a -p{} db", "sshpass -p {} ssh", "docker login -u a -p {}", "redis-cli -a {}"),
        *("< Set-Cookie: sid={}; Path=/", "Cookie: a=1; b={}", "X-Api-Key: {}", '{{"auth": "{}"}}'),
        *("<password>{}</password>", "<db:Password type='a'>\n {}\n</db:Password>", '<add key="Token" value="{}"/>'),
        *("- name: DB_PASSWORD\n  value: {}", "ENV API_TOKEN {}", "ALTER USER a PASSWORD '{}'"),
        *("machine a login b password {}", "https://a.example/b?sig={}", "_authToken={}", "pypi-Ag{}"),
    ],
)
def test_secrets_are_redacted(template):
    raw = retained(f"before\n{template.format(VALUE)}\nafter\n", 1000)
    text = raw.content.decode()
    assert raw.redacted and VALUE not in text and "[REDACTED]" in text
    assert text.startswith("before\n") and text.endswith("\nafter\n")


def test_an_aws_key_id_and_an_unfinished_private_key_are_redacted():
    text = "id AKIA" + "A1" * 8 + f"\n-----BEGIN PRIVATE KEY-----\n{VALUE}"
    assert retained(text, 1000).content == b"id [REDACTED]\n[REDACTED]"


def test_ordinary_output_is_not_redacted():
    text = "Basic usage\n512 tokens: done\nhttp://localhost:8080/a@b\ntask-list-of-many-small-things\n"
    text += "PWD=/srv\n# pass 5\ntest token_store::loads ... ok\nmax_tokens=5\nssh -p 22 a\n--password-stdin -v\n"
    assert retained(text, 1000).content == text.encode()


@pytest.mark.parametrize(
    ("limits", "left"),
    [({}, [True, True]), ({"rawOutputMaxAgeDays": 2}, [False, True]), ({"rawOutputMaxTotalBytes": 150}, [False, True])],
)
async def test_originals_are_purged_by_age_and_by_total_size(data_dir, limits, left):
    store = raw_store(load().options, None)
    old, new = retained("a" * 100, 1000), retained("b" * 100, 1000)
    await store.keep([old, new])
    three_days_ago = time.time() - 3 * 86400
    os.utime(data_dir / "rtk" / "raw-output" / f"{old.id}.txt", (three_days_ago, three_days_ago))
    await store.purge(RtkConfig.parse(limits))
    assert [read_raw_output(raw.id, data_dir) is not None for raw in (old, new)] == left
