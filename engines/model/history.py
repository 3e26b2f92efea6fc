"""A conversation so far: its entries, its turns, and what is sent for each entry now."""

from .conversation import Entry
from .record import Record, Rewrite

_REPLYING = ("assistant", "reasoning")


class History:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.records: list[Record] = []
        self.changed: dict[int, Rewrite] = {}  # what is sent now, where that is not the original
        self.frozen: set[int] = set()
        self.aged: set[int] = set()
        self.cold: set[int] = set()  # the lengths of the requests that found the cache expired
        self.turn_starts: list[int] = []  # where each reply of the assistant begins
        self.signed_until = 0
        self.in_reply = False
        self.reasoning = False  # the current reply carries reasoning

    def starts_turn(self, entry: Entry) -> bool:
        return not self.in_reply and entry.role in _REPLYING

    def age(self, checkpoint: dict[int, Rewrite]) -> None:
        self.changed |= checkpoint
        self.aged.update(checkpoint)

    def append(self, record: Record) -> None:
        entry, position = record.entry, len(self.records)
        if self.starts_turn(entry):
            self.turn_starts.append(position)
        self.in_reply = entry.role in _REPLYING
        if entry.role != "boundary":
            self.reasoning = entry.role == "reasoning" or (self.reasoning and self.in_reply)
        if entry.signature:
            self.signed_until = position
        if record.rewrite.text != entry.text:
            self.changed[position] = record.rewrite
        if record.frozen:
            self.frozen.add(position)
        if record.cold:
            self.cold.add(position + 1)
        self.entries.append(entry)
        self.records.append(record)
