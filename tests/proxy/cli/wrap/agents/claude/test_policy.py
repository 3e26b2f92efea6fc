import json

import pytest

from support.wrapping import OTHER, OWN
from tersely.config.errors import UserError

AS_ANTHROPIC = "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"
POLICIES = [
    {".claude/remote-settings.json": {"permissions": {"deny": ["Bash"]}}},
    {".claude/policy-limits.json": {"restrictions": {"allow_web_fetch": {"allowed": False}}}},
]
NO_POLICY = {".claude/remote-settings.json": {}, ".claude/policy-limits.json": {"restrictions": {}}}
IGNORING = {"POLICY": "not fetched — not available with a custom ANTHROPIC_BASE_URL"}
HELD = {"upstreams": {"held": {"url": "https://api.anthropic.com/v1", "apiKeyEnv": "HELD"}}}


@pytest.mark.parametrize(("env", "files"), [({}, POLICIES[0]), (IGNORING, NO_POLICY)])
def test_on_the_way_to_anthropic_our_url_counts_as_its_own(machine, env, files):
    launch = machine.plan("claude", env, files)
    assert json.loads(launch.args[1])["env"][AS_ANTHROPIC] == launch.env[AS_ANTHROPIC] == "1"


def test_a_command_that_may_start_claude_code_gets_the_same(machine):
    assert machine.plan("make").env[AS_ANTHROPIC] == "1"
    assert AS_ANTHROPIC not in machine.plan("make", {"ANTHROPIC_BASE_URL": OWN}).env


def test_another_host_never_counts_as_anthropic(machine):
    assert AS_ANTHROPIC not in machine.plan("claude", {"ANTHROPIC_BASE_URL": OWN}, POLICIES[0]).env
    moved = machine.plan("claude", {AS_ANTHROPIC: "1", "ANTHROPIC_AUTH_TOKEN": "k"}, NO_POLICY, anthropic_upstream=OWN)
    assert moved.env[AS_ANTHROPIC] == ""


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("env", "flags"),
    [
        (IGNORING, {}),
        ({"ANTHROPIC_AUTH_TOKEN": "k"}, {"anthropic_upstream": OTHER}),
        ({"HELD": "k"}, HELD | {"anthropic_upstream": "held"}),
    ],
)
def test_a_policy_that_would_be_lost_stops_it(machine, policy, env, flags):
    with pytest.raises(UserError, match=r"policy .* would not be in force"):
        machine.plan("claude", env, policy, **flags)


def test_each_release_is_asked_once(machine):
    machine.plan("claude", files=POLICIES[0])
    machine.plan("claude", IGNORING)
    machine.install("claude", "#!/bin/sh\necho 2.0")
    with pytest.raises(UserError, match=r"Claude Code 2\.0 does not fetch it"):
        machine.plan("claude")
