"""What a conversation has saved so far, which is all that a checkpoint may spend."""

from ..model.history import History


class Savings:
    """Tokens are counted only when a checkpoint is in question."""

    def __init__(self) -> None:
        self.resent = 0  # over all earlier requests, each resend counted
        self.written = 0  # those that would have been new to the cache, less what checkpoints made new
        self._sent: list[int] = []  # the tokens of each entry, as it goes out now
        self._saved = self._turns = self._cached_until = 0

    def catch_up(self, history: History) -> None:
        starts, sent = history.turn_starts, self._sent
        for position, record in enumerate(history.records[len(sent) :], len(sent)):
            if self._turns < len(starts) and starts[self._turns] == position:
                self._turns, self._cached_until = self._turns + 1, position
                self.resent += self._saved
            for aged, outline in (record.checkpoint or {}).items():
                before, sent[aged] = sent[aged], history.records[aged].tokens - outline.tokens_saved
                self._saved += before - sent[aged]
            if record.checkpoint and not record.cold:
                self.written -= sum(sent[min(record.checkpoint) : self._cached_until])
            sent.append(record.tokens - record.rewrite.tokens_saved)
            self._saved += record.rewrite.tokens_saved
            self.written += record.rewrite.tokens_saved

    def sent_tokens(self, position: int) -> int:
        return self._sent[position]
