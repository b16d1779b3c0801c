"""Defines membench's errors. Each message names its cause and is shown without a traceback."""


class MembenchError(Exception):
    """Base class of every error that membench raises on purpose."""


class InputError(MembenchError):
    """Something the user gave cannot be used, or a comparison is refused. Exit status 2."""


class StoreError(MembenchError):
    """The database cannot be opened or written, and was left as it is."""


class CallFailed(MembenchError):
    """One call failed for good. Its question becomes an error or stays unjudged; the run goes on."""


class ProcessDied(CallFailed):
    """A call crashed its memory system's process, or ran out of time, with no other call in flight."""


class ProcessLost(CallFailed):
    """A memory went with its system's process. A `suspect` call was one of several in flight."""

    def __init__(self, message: str, *, suspect: bool = False) -> None:
        super().__init__(message)
        self.suspect = suspect


class Halt(MembenchError):
    """Stops work that cannot go on: a rejected key, a spent quota or budget, an outage, a cancellation.

    The system that meets it stops, and its questions stay pending for `resume`.
    """


class KeyRejected(Halt):
    """An endpoint refused the key, the account's quota is spent, or the model does not exist."""


class Outage(Halt):
    """An endpoint has stopped answering."""


AT_THE_CAP = "which is more than is left"  # Marks a stop that only a higher budget can undo.


class BudgetReached(Halt):
    """The next call could take the run past its budget."""


class Cancelled(Halt):
    """The run was told to stop."""


def describe(error: BaseException) -> str:
    """One line about an error, with its type unless the message is ours."""
    message = str(error).strip()
    if isinstance(error, MembenchError):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
