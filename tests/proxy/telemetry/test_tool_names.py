import pytest
from hypothesis import given
from hypothesis import strategies as st

from tersely.proxy.telemetry.tool_names import fewest_globs, matcher, server_of


@pytest.mark.parametrize(
    ("tool", "agent", "server"),
    [
        ("mcp__chrome-devtools__take_screenshot", "claude-code", ("chrome-devtools", "mcp__chrome-devtools__")),
        ("mcp__my_db__query", "", ("my_db", "mcp__my_db__")),
        ("github__create_issue", "cline", ("github", "github__")),
        ("playwright_browser_click", "opencode", ("playwright", "playwright_")),
        ("filesystem_read_file", "opencode", ("filesystem", "filesystem_")),
        ("mcp_github_create_issue", "gemini-cli", ("github", "mcp_github_")),
        ("apply_patch", "opencode", ("", "")),
        ("run_shell_command", "gemini-cli", ("", "")),
        ("exec_command", "codex", ("", "")),
    ],
)
def test_a_name_tells_its_server(tool, agent, server):
    assert server_of(tool, agent) == server


NAMES = st.lists(st.sampled_from(["mcp__", "a", "b", "_", "__", "-", "*", "[a]"]), min_size=1, max_size=5).map("".join)


@given(st.sets(NAMES, max_size=12), st.sets(NAMES, max_size=6))
def test_globs_match_every_tool_that_they_stand_for_and_none_that_is_spared(tools, spared):
    tools -= spared
    matches = matcher(fewest_globs({name: server_of(name, "opencode") for name in tools}, spared))
    assert set(filter(matches, tools | spared)) == tools
