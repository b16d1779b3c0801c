"""Keeps each message of a thread once, though each call may repeat the history so far."""

import hashlib
from collections import deque
from collections.abc import Iterable

from membench.drafting.logs.excerpts import LogMessage

_LONGEST_WINDOW = 2_000  # Messages that a call can repeat without starting from the thread's first.


def prefix_hashes(messages: Iterable[LogMessage], start: str = "") -> list[bytes]:
    """Return for each message a hash of it and of all the messages before it."""
    running = hashlib.blake2b(start.encode(), digest_size=12)
    hashes = []
    for message in messages:
        running.update(f"\0{message.role}\0{message.text}".encode())
        hashes.append(running.digest())
    return hashes


class Thread:
    """Removes repeated messages from one thread's calls, which must be added in time order."""

    def __init__(self) -> None:
        self._latest: deque[LogMessage] = deque(maxlen=_LONGEST_WINDOW)
        self._prefixes: set[bytes] = set()

    def add(self, messages: list[LogMessage], *, is_later: bool) -> list[LogMessage]:
        """Return the messages of a call that are new. `is_later` means that it belongs to a later request."""
        hashes = prefix_hashes(messages)
        repeated = self._overlap(messages)
        if is_later and sum(message.role == "user" for message in messages) == 1:
            # With no history in it, the same words later on were said again.
            repeated = 0 if repeated == len(messages) and messages[-1].role != "user" else repeated
        else:
            known = next((n for n in range(len(hashes), 0, -1) if hashes[n - 1] in self._prefixes), 0)
            # Two lists that only open with the same greeting do not share a history.
            repeated = max(repeated, known if known > 1 or len(messages) <= 2 else 0)
        self._prefixes.update(hashes)
        self._latest.extend(messages[repeated:])
        return messages[repeated:]

    def _overlap(self, messages: list[LogMessage]) -> int:
        """Count the messages at the start of a call that repeat the thread's latest ones."""
        latest = self._latest
        for count in range(min(len(messages), len(latest)), 0, -1):
            last = messages[count - 1]
            if last.text == latest[-1].text and all(
                map(_echoes, reversed(messages[:count]), reversed(latest))
            ):
                return count
        return 0


def _echoes(repeat: LogMessage, original: LogMessage) -> bool:
    """Whether one message repeats another, perhaps without context that the application had added to it."""
    return repeat.role == original.role and repeat.text in original.text
