"""A bounded cache of states that grow with a conversation, found by the longest prefix that they share with it.

Entries are compared, not trusted by hash, so one caller can never be handed another's text.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Protocol

from ..model.conversation import Entry


class Growing(Protocol):
    entries: list[Entry]
    size: int


_MOST_COMPARED = 8


def shared_length(known: list[Entry], entries: Sequence[Entry]) -> int:
    if known == entries[: len(known)]:
        return len(known)
    return next((at for at, (a, b) in enumerate(zip(known, entries)) if a != b), min(len(known), len(entries)))


class PrefixMemo[State: Growing]:
    """A state is either in the memo or with the one caller that extends it, never both."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._size = 0
        self._lock = threading.Lock()
        self._keys: OrderedDict[State, list[Hashable]] = OrderedDict()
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
            if best is None or longest < len(best.entries) or best not in self._keys:
                return best, longest, False
            self._taken[best] = self._keys.pop(best)
            self._size -= best.size
            return best, longest, True

    def put(self, scope: Hashable, state: State) -> None:
        with self._lock:
            keys = self._taken.pop(state, [])
            for position in range(len(keys), len(state.entries)):
                keys.append((scope, position, state.entries[position]))
                self._states[keys[-1]] = state
            self._keys[state] = keys
            self._size += state.size
            while self._size > self._capacity and len(self._keys) > 1:  # the newest stays, however large
                oldest, keys = self._keys.popitem(last=False)
                self._size -= oldest.size
                self._forget(oldest, keys)

    def drop(self, state: State) -> None:
        """Give up a state that was taken."""
        with self._lock:
            self._forget(state, self._taken.pop(state, []))

    def _forget(self, state: State, keys: list[Hashable]) -> None:
        for key in keys:
            if self._states.get(key) is state:
                del self._states[key]
