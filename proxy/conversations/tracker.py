"""Gives each request its conversation.

The store holds each step with its conversation and the step that came next. A request belongs with its newest known
step, unless another went on from there: then it is a fork. Ids derive from steps, so workers that have not yet
heard from each other still agree.
"""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

from ...engines.model.conversation import Entry
from ..store.database import Database, StoreError, marks
from . import conversation as table
from .clients import Client, is_side_request, project_of
from .conversation import CacheState, Conversation, Kind
from .steps import WITH_TOOLS, Steps, key_of, steps_of

log = logging.getLogger("tersely")

_SAVE_STEP = """INSERT INTO steps VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE
    SET conversation = excluded.conversation, next = excluded.next, used_at = excluded.used_at"""
_REMEMBERED_STEPS, _REMEMBERED_CONVERSATIONS = 20_000, 2_000
_REST_SECONDS = 5  # after a failure, so that no request waits for a store that is out of reach


class _Step(NamedTuple):
    conversation: str
    next: int = 0


class _Place(NamedTuple):
    """Where a request stands in the tree."""

    id: str
    parent: str = ""
    kind: Kind = "main"
    first_new: int = 0  # the number of the first step whose row must be written


class Tracker:
    def __init__(self, database: Database) -> None:
        self.on_change: Callable[[], None] = lambda: None  # so that other workers soon hear of a request
        self._database = database
        self._steps: OrderedDict[int, _Step] = OrderedDict()
        self._conversations: OrderedDict[str, Conversation] = OrderedDict()
        self._unsaved_steps: dict[int, _Step] = {}
        self._unsaved: dict[str, Conversation] = {}
        self._resting_until = 0.0

    async def conversation_of(self, entries: list[Entry], client: Client, key: str, at: float) -> Conversation:
        steps = steps_of(entries, _scope(client, key))
        # Memory is up to date if it saw the turn before. Otherwise another worker may have.
        is_current = steps.last > 3 and steps.keys[steps.last - 3] in self._steps
        known = await self._known_steps(steps, ask_store=not is_current)
        place = _place(steps, known, has_session=bool(client.session))
        if is_side_request(entries):
            place = _Place(f"{key_of(place.id, 'side'):016x}", place.id, "side")
        else:
            self._note_steps(steps, place, known)
        conversation = await self.get(place.id, ask_store=not is_current)
        if conversation is None:
            begun = await self._begun(place, steps, known, client, key)
            begun.project, begun.started_at = client.project or project_of(entries) or begun.project, int(at)
            conversation = self._conversations.setdefault(place.id, begun)
        conversation.family, conversation.last_ms = steps.family, max(conversation.last_ms, int(at * 1000))
        self.changed(conversation)
        self.on_change()
        return conversation

    async def peek(self, entries: list[Entry], client: Client, key: str) -> Conversation:
        """For a request that only measures: a copy of its conversation, or one that is never stored."""
        steps = steps_of(entries, _scope(client, key))
        place = _place(steps, await self._known_steps(steps, ask_store=True), has_session=bool(client.session))
        found = await self.get(place.id, ask_store=True) or await self.get(place.parent, ask_store=False)
        return deepcopy(found) or Conversation(place.id, "", "side", "", "", key, "", "")

    async def get(self, conversation_id: str, *, ask_store: bool) -> Conversation | None:
        if ask_store or conversation_id not in self._conversations:
            for stored in await self._read("id = $1", conversation_id):
                ours = self._conversations.get(conversation_id)
                if ours is None or stored.last_ms > ours.last_ms:
                    self._conversations[conversation_id] = stored
        return self._conversations.get(conversation_id)

    async def is_superseded(self, conversation: Conversation, last_ms: int) -> bool:
        """By a later request at any worker, or by a compaction. StoreError if the store cannot tell."""
        later = "SELECT 1 FROM conversations WHERE (id = $1 OR (parent = $1 AND kind = 'compacted')) AND last_ms > $2"
        return conversation.last_ms > last_ms or bool(await self._database.fetch(later, conversation.id, last_ms))

    def changed(self, conversation: Conversation) -> None:
        conversation = self._conversations.setdefault(conversation.id, conversation)
        self._unsaved[conversation.id] = conversation
        self._conversations.move_to_end(conversation.id)
        _trim(self._conversations, _REMEMBERED_CONVERSATIONS)
        _trim(self._unsaved, _REMEMBERED_CONVERSATIONS * 5)

    async def save(self, *, durable: bool = False) -> None:
        steps, conversations, self._unsaved_steps, self._unsaved = self._unsaved_steps, self._unsaved, {}, {}
        if not (steps or conversations):
            return
        rows = [(key, *step, int(time.time())) for key, step in sorted(steps.items())]
        try:
            await self._database.write((_SAVE_STEP, rows), table.saving([*conversations.values()]), durable=durable)
        except BaseException:
            self._unsaved_steps, self._unsaved = steps | self._unsaved_steps, conversations | self._unsaved
            raise

    async def _known_steps(self, steps: Steps, *, ask_store: bool) -> dict[int, _Step]:
        keys = [steps.opening, steps.root, *steps.keys.values(), *steps.anchors]
        known = {key: self._steps[key] for key in keys if key in self._steps}
        if ask_store and time.monotonic() > self._resting_until:
            query = f"SELECT id, conversation, next FROM steps WHERE id IN ({marks(len(keys))})"
            try:
                stored = await self._database.fetch(query, *keys)
            except StoreError as error:
                self._rest(error)
                return known
            known |= {key: _Step(*step) for key, *step in stored if key not in self._unsaved_steps}
        return known

    async def _read(self, where: str, *parameters: str) -> list[Conversation]:
        try:
            return (
                await table.read(self._database, where, *parameters) if time.monotonic() > self._resting_until else []
            )
        except StoreError as error:
            self._rest(error)
            return []

    def _rest(self, error: StoreError) -> None:
        log.warning("conversations are told apart from memory alone for now: %s", error)
        self._resting_until = time.monotonic() + _REST_SECONDS

    def _note_steps(self, steps: Steps, place: _Place, known: dict[int, _Step]) -> None:
        """The last input gets no row and is no step's `next` yet: a side request may have put it there."""
        numbered = {0: steps.root} | steps.keys
        new = dict.fromkeys(steps.anchors[-1:], _Step(place.id))
        for number, key in numbered.items():
            if number >= place.first_new and (number < steps.last or not number):
                new[key] = _Step(place.id, numbered.get(number + 1, 0) if number + 1 < steps.last else 0)
        if steps.root in new and (steps.has_tools or steps.opening not in known):
            new[steps.opening] = new[steps.root]
        self._steps |= new
        self._unsaved_steps |= {key: step for key, step in new.items() if known.get(key) != step}
        _trim(self._steps, _REMEMBERED_STEPS)
        _trim(self._unsaved_steps, _REMEMBERED_STEPS * 5)

    async def _begun(
        self, place: _Place, steps: Steps, known: dict[int, _Step], client: Client, key: str
    ) -> Conversation:
        parent_id, kind = place.parent, place.kind
        if not parent_id and (shared := [known[anchor] for anchor in steps.anchors if anchor in known]):
            parent_id, kind = shared[-1].conversation, "compacted" if steps.opens_with_summary else "fork"
        if not parent_id and (client.session or steps.opens_with_summary):
            parent_id, kind = await self._relative(steps, client, key)
        kind = "sub-agent" if client.sub_agent else kind
        begun = Conversation(place.id, parent_id, kind, client.session, steps.family, key, client.agent, "")
        if parent_id and (parent := await self.get(parent_id, ask_store=False)):
            begun.project = parent.project
            if steps.last and kind != "sub-agent":  # it carries turns that were sent under its parent's choices
                begun.tools = deepcopy(parent.tools)
            if kind in ("fork", "side") and steps.last:
                cache = parent.cache
                begun.cache = CacheState(cache.until, cache.is_long, cold_turns=cache.cold_turns.copy())
        return begun

    async def _relative(self, steps: Steps, client: Client, key: str) -> tuple[str, Kind]:
        """A new opening within a session is a compaction if it has the same kind of agent, and else serves that."""
        session = client.session
        stored = await (
            self._read("session = $1", session) if session else self._read("session = '' AND key = $1", key)
        )
        ours = (each for each in self._unsaved.values() if each.session == session and (session or each.key == key))
        mains = [each for each in (*stored, *ours) if each.kind not in ("side", "sub-agent")]
        alike = [each for each in mains if each.family == steps.family and not client.sub_agent]
        if alike and (steps.has_tools or steps.opens_with_summary):
            return max(alike, key=lambda each: each.last_ms).id, "compacted"
        served = [each for each in mains if each.family.startswith(WITH_TOOLS)] if session else []
        if not served:  # an agent may ask for a title before it begins its work
            return "", "side" if session and client.is_known_agent and not steps.has_tools else "main"
        kind = "compacted" if steps.opens_with_summary else "sub-agent" if steps.has_tools else "side"
        return max(served, key=lambda each: each.last_ms).id, kind


def _scope(client: Client, key: str) -> str:
    """An agent's own id outlasts a change of key."""
    return f"{client.session} {client.sub_agent}" if client.session else key


def _place(steps: Steps, known: dict[int, _Step], *, has_session: bool) -> _Place:
    found = {number: known[key] for number, key in steps.keys.items() if key in known}
    if root := known.get(steps.root) or (known.get(steps.opening) if steps.last else None):
        found[0] = root
    if not found:
        return _Place(f"{steps.root:016x}")
    number = max(found)
    step, ours = found[number], steps.keys.get(number + 1)
    if not steps.last and step.next and not has_session:  # the same first words, said again
        return _Place(f"{key_of(steps.root, step.conversation):016x}")
    if step.next and ours and ours != step.next:
        return _Place(f"{ours:016x}", step.conversation, "fork", number + 1)
    return _Place(step.conversation, first_new=number + bool(step.next))


def _trim[Key, Value](held: dict[Key, Value], most: int) -> None:
    while len(held) > most:
        del held[next(iter(held))]
