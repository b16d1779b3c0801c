"""Decides whether questions about a history name its speakers, or are asked in the first person."""

from membench.records import Case

_NO_NAME = {"user", "human", "customer", "client", "me", "you", "visitor", "guest", ""}


def named_speakers(history: Case) -> bool:
    users = {
        turn["speaker"].casefold()
        for session in history.sessions
        for turn in session["turns"]
        if turn["role"] == "user"
    }
    return len(users) > 1 or not users <= _NO_NAME
