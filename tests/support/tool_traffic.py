"""Conversations of an agent that carries its own tools and those of two MCP servers, and calls few of them."""

import secrets

from .conversations import Step, chat_messages

OWN = ["bash", "webfetch", "ToolSearch"]
OF_SERVERS = [
    *("playwright_browser_click", "playwright_browser_type", "playwright_install"),
    *("github_get_issue", "github_create_issue", "github_create_branch", "github_list_issues"),
]
DEFINITIONS = [
    {"type": "function", "function": {"name": name, "description": "Does one thing well. " * 70}}
    for name in (*OWN, *OF_SERVERS)
]


async def converse_with_tools(proxy, conversations, agent="opencode", called=("bash", "github_get_issue"), prefix=""):
    steps = [Step(name, {}, "done") for name in called]
    for _ in range(conversations):
        task = f"Task {secrets.token_hex(4)}"
        for count in range(len(steps) + 1):
            body = {"model": "gpt-4o", "tools": DEFINITIONS, "messages": chat_messages(steps[:count], task)}
            await proxy.post(f"{prefix}/v1/chat/completions", body, {"User-Agent": f"{agent}/1.0"})
    await proxy.services.recorder.flush()


async def tools_sent(proxy, upstream, prefix=""):
    """In a new conversation, under the settings as they are stored now."""
    await proxy.services.active.refresh()
    await converse_with_tools(proxy, 1, called=(), prefix=prefix)
    return [tool["function"]["name"] for tool in upstream.last.json["tools"]]
