"""Bounded caches. `PrefixMemo` finds a state that grows with a conversation, by the longest prefix that they share.

Entries are compared, not trusted by hash, so one caller can never be handed another's text.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from ..model.conversation import Entry


class Growing(Protocol):
    entries: list[Entry]
    size: int


_MOST_COMPARED = 8
_IDLE_SECONDS, _IDLE_ROUNDS = 120, 4
_FORGOTTEN_SECONDS = 4 * 3600


class _Held[Value](NamedTuple):
    value: Value
    size: int
    used_at: float
    tick: int


class BoundedCache[Key: Hashable, Value]:
    """Makes room by dropping what is idle, oldest first, and then what was used last.

    Conversations take turns. If the oldest went while all are live, each would go just before it is needed.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._size = self._tick = 0
        self._lock = threading.Lock()
        self._held: OrderedDict[Key, _Held[Value]] = OrderedDict()

    def get(self, key: Key) -> Value | None:
        held = self._held.get(key)
        return held.value if held else None

    def pop(self, key: Key) -> Value | None:
        with self._lock:
            return self._remove(key) if key in self._held else None

    def put(self, key: Key, value: Value, size: int) -> list[tuple[Key, Value]]:
        """Return what was dropped. The newest stays, however large."""
        now, dropped = time.monotonic(), []
        with self._lock:
            if key in self._held:
                self._remove(key)
            while self._held:
                oldest, held = next(iter(self._held.items()))
                if self._size + size <= self._capacity and now - held.used_at < _FORGOTTEN_SECONDS:
                    break
                idle = now - held.used_at > _IDLE_SECONDS or self._tick - held.tick > _IDLE_ROUNDS * len(self._held)
                victim = oldest if idle else next(reversed(self._held))
                dropped.append((victim, self._remove(victim)))
            self._tick += 1
            self._size += size
            self._held[key] = _Held(value, size, now, self._tick)
        return dropped

    def _remove(self, key: Key) -> Value:
        held = self._held.pop(key)
        self._size -= held.size
        return held.value


def shared_length(known: list[Entry], entries: Sequence[Entry]) -> int:
    if known == entries[: len(known)]:
        return len(known)
    return next((at for at, (a, b) in enumerate(zip(known, entries)) if a != b), min(len(known), len(entries)))


class PrefixMemo[State: Growing]:
    """A state is either in the memo or with the one caller that extends it, never both."""

    def __init__(self, capacity: int) -> None:
        self._lock = threading.Lock()
        self._keys = BoundedCache[State, list[Hashable]](capacity)
        self._states: dict[Hashable, State] = {}
        self._taken: dict[State, list[Hashable]] = {}

    def take(self, scope: Hashable, entries: list[Entry]) -> tuple[State | None, int, bool]:
        """The best state, how many entries it shares, and whether the caller owns it until `put`.

        A state that goes on differently stays here: the caller may read its first entries to make a fork.
        """
        best, longest = None, 0
        compared: set[State] = set()
        with self._lock:
            for position in range(len(entries) - 1, -1, -1):
                if position < longest or len(compared) == _MOST_COMPARED:
                    break
                state = self._states.get((scope, position, entries[position]))
                if state is not None and state not in compared:
                    compared.add(state)
                    if (shared := shared_length(state.entries, entries)) > longest:
                        best, longest = state, shared
            if best is None or longest < len(best.entries) or (keys := self._keys.pop(best)) is None:
                return best, longest, False
            self._taken[best] = keys
            return best, longest, True

    def put(self, scope: Hashable, state: State) -> None:
        with self._lock:
            keys = self._taken.pop(state, [])
            for position in range(len(keys), len(state.entries)):
                keys.append((scope, position, state.entries[position]))
                self._states[keys[-1]] = state
            for dropped, its_keys in self._keys.put(state, keys, state.size):
                self._forget(dropped, its_keys)

    def drop(self, state: State) -> None:
        """Give up a state that was taken."""
        with self._lock:
            self._forget(state, self._taken.pop(state, []))

    def _forget(self, state: State, keys: list[Hashable]) -> None:
        for key in keys:
            if self._states.get(key) is state:
                del self._states[key]
