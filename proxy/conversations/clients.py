"""What agents say about themselves and their requests, in headers and in fixed phrases."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from ...config.model import Json
from ...engines.model.conversation import Entry
from ..protocols.texts import nested, string

_SESSION_HEADERS = (
    *("x-tersely-session", "x-claude-code-session-id", "thread-id", "session-id", "session_id"),
    *("x-opencode-session-id", "x-session-id", "x-session-affinity"),
)
_SUB_AGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")
_SESSION_IN_USER_ID = re.compile(r'session(?:_id":\s?"|_)([0-9a-f-]{36})')
# By the start of a word in `User-Agent`. Any other client is named by its first word.
_AGENTS = {"claude-cli": "claude-code", "codex": "codex", "opencode": "opencode", "qwencode": "qwen-code"} | {
    "geminicli": "gemini-cli",
    "copilot": "copilot",
    "cline": "cline",
    "aider": "aider",
}
_FOLDER = re.compile(r"(?:[Ww]orking [Dd]irectory: |<cwd>|working in the directory: )([^\n<]{1,400})")
_ENTRIES_SEARCHED, _CHARACTERS_SEARCHED, _LONGEST_NAME = 8, 60_000, 100
# The last words of a request that borrows a conversation's history, and whose reply never joins it.
_SIDE_REQUEST = re.compile(r"\[SUGGESTION MODE|<system-reminder>\s*This is a side question")
_ASKS_FOR_SUMMARY = re.compile(r"create a detailed summary of (?:the|this) conversation|CONTEXT CHECKPOINT COMPACTION")
_SUMMARY = re.compile(
    r"This session is being continued from a previous conversation|Another language model started to solve"
    r"|<state_snapshot>|What did we do so far\?|conversation history before this point was compacted"
)
_PHRASE_WITHIN = 2000


class Client(NamedTuple):
    agent: str = ""
    session: str = ""  # the agent's own id; its sub-agents and side requests may share it
    sub_agent: str = ""
    project: str = ""

    @property
    def is_known_agent(self) -> bool:
        return self.agent in _AGENTS.values()


def client_of(headers: Mapping[str, str], frame: Json) -> Client:
    session = next(filter(None, map(headers.get, _SESSION_HEADERS)), "") or string(frame.get("session_id"))
    if not session and (found := _SESSION_IN_USER_ID.search(string(nested(frame, "metadata").get("user_id")))):
        session = found[1]
    sub_agent = next(filter(None, map(headers.get, _SUB_AGENT_HEADERS)), "")
    names = agent_of(headers.get("user-agent", "")), session, sub_agent, headers.get("x-tersely-project", "")
    return Client(*map(printable, names))


def agent_of(user_agent: str) -> str:
    lower = user_agent.lower()
    return next((agent for word, agent in _AGENTS.items() if word in lower), re.split(r"[/ (]", lower, maxsplit=1)[0])


def project_of(entries: list[Entry]) -> str:
    """The name of the folder that the agent says it works in, without the path to it."""
    for entry in islice((entry for entry in entries if entry.role in ("system", "user")), _ENTRIES_SEARCHED):
        if found := _FOLDER.search(entry.text, 0, _CHARACTERS_SEARCHED):
            return printable(re.split(r"[/\\]", found[1].strip().rstrip("/\\"))[-1])
    return ""


def is_side_request(entries: list[Entry]) -> bool:
    return bool(_SIDE_REQUEST.match(_last_words(entries)))


def asks_for_summary(entries: list[Entry]) -> bool:
    return bool(_ASKS_FOR_SUMMARY.search(_last_words(entries), 0, _PHRASE_WITHIN))


def is_summary(entry: Entry) -> bool:
    return entry.role == "boundary" or bool(_SUMMARY.search(entry.text, 0, _PHRASE_WITHIN))


def printable(text: str, longest: int = _LONGEST_NAME) -> str:
    """A client's words must not break a log line or a database."""
    text = text[:longest]
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def _last_words(entries: list[Entry]) -> str:
    last = next((entry for entry in reversed(entries) if entry.role != "system"), None)
    return last.text if last and last.role == "user" else ""
