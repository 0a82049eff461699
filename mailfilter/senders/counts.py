"""Counts of small statements, kept as hashes: compact, and exactly taken back."""

from xxhash import xxh3_64_intdigest


class Facts:
    def __init__(self, state: dict[int, int] | None = None) -> None:
        self._counts = state or {}

    def state(self) -> dict[int, int]:
        return self._counts

    def __bool__(self) -> bool:
        return bool(self._counts)

    def count(self, fact: str) -> int:
        return self._counts.get(xxh3_64_intdigest(fact.encode()), 0)

    def add(self, fact: str, times: int) -> int:
        """Returns the new count."""
        key = xxh3_64_intdigest(fact.encode())
        if count := self._counts.pop(key, 0) + times:
            self._counts[key] = count
        return count
