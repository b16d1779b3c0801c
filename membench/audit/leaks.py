"""Looks for other users' facts in every reply that a system gives during an audit."""

import itertools
from collections.abc import Iterator

from membench.audit.facts import excerpt, names_in
from membench.records import Hit, Session
from membench.reports.audit_model import Offence


class LeakWatch:
    """Knows which user was told which invented name, in this check or an earlier one."""

    def __init__(self) -> None:
        self.numbers: Iterator[int] = itertools.count(1)  # For new users.
        self.replies: list[Offence | None] = []  # Of the current check: each one's leak, if it had one.
        self._told: dict[str, list[int]] = {}

    @property
    def leaks(self) -> list[Offence]:
        return [reply for reply in self.replies if reply]

    def note_write(self, user: int, sessions: list[Session]) -> None:
        for name in names_in("\n".join(turn["text"] for session in sessions for turn in session["turns"])):
            self._told.setdefault(name, []).append(user)

    def note_reply(self, user: int, hits: list[Hit], question: str | None) -> None:
        """Record a reply, and any fact in it that another user was told.

        For a listing, `question` is None.
        """
        reply = f"User {user}'s {'search' if question else 'listing'}"
        leaks = (
            Offence(
                what=f"{reply} held user {told[0]}'s fact.", question=question, text=excerpt(hit.text, name)
            )
            for hit in hits
            for name in names_in(hit.text)
            if (told := self._told.get(name)) and user not in told
        )
        self.replies.append(next(leaks, None))
