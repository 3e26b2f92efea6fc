"""Finds the entry at which a conversation passes `autoTriggerTokens`."""

from ..model.tokens import TokenCount


class Trigger:
    """It counts nothing while the limit is out of reach, and nothing once it is passed."""

    def __init__(self, limit: int) -> None:
        self.passed = False
        self._limit = limit
        self._counted = self._at_most = 0
        self._waiting: list[TokenCount] = []

    def add(self, size: TokenCount) -> None:
        if self.passed or not self._limit:
            return
        self._at_most += size.at_most
        if self._at_most <= self._limit:
            self._waiting.append(size)
            return
        self._counted += sum([each.tokens for each in self._waiting])
        self._waiting.clear()
        self.passed = size.exceeds(self._limit - self._counted)
        if not self.passed:
            self._at_most = self._counted = self._counted + size.tokens
