"""Codex's rollouts: Responses items in order, with rows that compact the history or roll it back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ....config.model import Json
from ...protocols import RESPONSES
from ...protocols.texts import nested, objects, string
from .recording import Recording, is_reply, recording_of, whole

# A rollout holds a result whole, but Codex sends no more than its limit and a fifth.
_CHARACTERS_A_TOKEN = 4
_DEFAULT_LIMIT = 10_000 * _CHARACTERS_A_TOKEN
# Messages that Codex adds in the user's role. A rollback does not count them as turns.
_CONTEXT = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<skill>", "<user_shell")
_NEVER_SENT = ("ghost_snapshot", "other")


@dataclass(slots=True)
class _Thread:
    instructions: str = ""
    limit: int = _DEFAULT_LIMIT
    items: list[Json] = field(default_factory=list)
    carried: int = 0
    replied: bool = False  # until then, a token count is that of the history before a compaction
    reported_tokens: int = 0

    def recording(self) -> Recording:
        recording = recording_of(RESPONSES, {"instructions": self.instructions}, self.items, carried=self.carried)
        recording.reported_tokens = self.reported_tokens
        return recording

    def add(self, item: Json) -> None:
        if "output" in item:
            item["output"] = _as_sent(item["output"], self.limit * 6 // 5)
        if item.get("type") not in _NEVER_SENT:
            self.items.append(item)
            self.replied |= is_reply(item)

    def compact(self, compacted: Json) -> None:
        if isinstance(replacement := compacted.get("replacement_history"), list):
            self.items = [item for _, item in objects(replacement)]
        else:
            summary = {"role": "user", "content": compacted.get("message")}
            self.items = [*filter(_is_prompt, self.items), summary]
        self.carried, self.replied, self.reported_tokens = len(self.items), False, 0

    def roll_back(self, turns: int) -> None:
        prompts = [position for position, item in enumerate(self.items) if _is_prompt(item)]
        if turns and prompts:
            del self.items[prompts[-turns:][0] :]
            self.carried = min(self.carried, len(self.items))

    def note(self, kind: object, payload: Json) -> None:
        if kind == "session_meta":
            self.instructions = string(nested(payload, "base_instructions").get("text"))
        elif kind == "turn_context" and (policy := nested(payload, "truncation_policy")):
            unit = _CHARACTERS_A_TOKEN if policy.get("mode") == "tokens" else 1
            self.limit = whole(policy.get("limit")) * unit or _DEFAULT_LIMIT
        elif payload.get("type") == "token_count" and self.replied and not self.reported_tokens:
            self.reported_tokens = whole(nested(payload, "info", "last_token_usage").get("input_tokens"))


def recognises(row: Json) -> bool:
    return row.get("type") in ("session_meta", "response_item") and "payload" in row


def recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    thread = _Thread()
    for row in rows:
        kind, payload = row.get("type"), nested(row, "payload")
        if kind == "response_item":
            thread.add(payload)
        elif kind == "compacted":
            yield thread.recording()
            thread.compact(payload)
        elif payload.get("type") == "thread_rolled_back":
            yield thread.recording()
            thread.roll_back(whole(payload.get("num_turns")))
        else:
            thread.note(kind, payload)
    yield thread.recording()


def _is_prompt(item: Json) -> bool:
    texts = (slot.entry.text.lstrip() for slot in RESPONSES.slots(item))
    return item.get("role") == "user" and not any(text.startswith(_CONTEXT) for text in texts)


def _as_sent(output: Any, limit: int) -> Any:
    if isinstance(output, list):
        return [part | {"text": _as_sent(part.get("text"), limit)} for _, part in objects(output)]
    if not isinstance(output, str) or len(output) <= limit:
        return output
    half, gone = limit // 2, (len(output) - limit) // _CHARACTERS_A_TOKEN
    return f"{output[:half]}…{gone} tokens truncated…{output[len(output) - half :]}"
