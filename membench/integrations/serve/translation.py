"""Converts between the contract's messages and membench's sessions and hits."""

import hashlib
import re
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import groupby

from membench.adapters.generic.aml import AddRequest, Found, Message
from membench.adapters.support.chunking import timestamp
from membench.records import Hit, Session, Turn

# The contract has no speaker field, so clients write `speaker: text`.
_SPOKEN = re.compile(r"([^:\n]{1,40}): (.*)", re.DOTALL)


def sessions_of(request: AddRequest, number: int) -> list[Session]:
    """Make a session of each day that the messages span. `number` makes the ids unique for the user."""
    sessions: list[Session] = []
    for _, group in groupby(enumerate(request.messages), lambda pair: (_date(pair[1]) or "")[:10]):
        messages = list(group)
        first, opening = messages[0]
        turns = [_turn(f"t{number}-{index}", message) for index, message in messages]
        sessions.append(Session(id=f"s{number}-{first}", date=_date(opening), turns=turns))
    return sessions


def found(hit: Hit) -> Found:
    created_at = None
    with suppress(ValueError):
        created_at = timestamp(hit.date)
    digest = hashlib.sha256(repr((hit.source_ids, hit.text)).encode()).hexdigest()
    return Found(id=digest[:16], content=hit.text, score=hit.score, created_at=created_at)


def _turn(turn_id: str, message: Message) -> Turn:
    spoken = _SPOKEN.fullmatch(message.content)
    speaker, text = spoken.groups() if spoken else (message.role, message.content)
    role = "assistant" if message.role == "assistant" else "user"
    return Turn(id=turn_id, speaker=speaker, role=role, text=text)


def _date(message: Message) -> str | None:
    """Return a message's time in UTC but without a zone, as data sets give dates."""
    if message.timestamp is None:
        return None
    return (datetime(1970, 1, 1) + timedelta(milliseconds=message.timestamp)).isoformat(timespec="seconds")
