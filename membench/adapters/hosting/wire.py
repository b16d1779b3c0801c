"""Encodes the messages between the engine and a system's process: one JSON list on each line.

JSON, unlike pickle, suits any two Python versions, and a message cannot run code in the engine.
"""

import json
import traceback
from typing import Any

from membench import errors
from membench.errors import CallFailed, MembenchError, describe
from membench.records import Hit, Query


def encode(*message: Any) -> bytes:
    return json.dumps(message, separators=(",", ":"), default=_plain).encode() + b"\n"


def _plain(value: object) -> Any:
    return vars(value) if isinstance(value, Hit | Query) else str(value)


def pack_error(error: BaseException, place: str = "") -> list[str]:
    """Turn an error into the name of a membench error type, a message and a traceback.

    Only an error that is not membench's own has a traceback, and `place` says where it was raised.
    """
    if isinstance(error, MembenchError):
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return [kind.__name__, str(error), ""]
    message = f"{describe(error)} ({place})" if place else describe(error)
    return [CallFailed.__name__, message, "".join(traceback.format_exception(error)).rstrip()]


def unpack_error(packed: list[str]) -> MembenchError:
    """Rebuild an error from `pack_error`, with any traceback as its note."""
    name, message, trace = map(str, packed)
    kind = getattr(errors, name, None)
    error = (kind if isinstance(kind, type) and issubclass(kind, MembenchError) else CallFailed)(message)
    if trace:
        error.add_note(trace)
    return error
