"""The base of memory services' adapters: keys, rate limits and retries, saved state and safe deletion."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

from pydantic import SecretStr

from membench.adapters.protocol import SUBMITTED, AdapterInfo, Context, Traits
from membench.adapters.support.polling import wait_until_searchable
from membench.errors import CallFailed, Halt, InputError, KeyRejected
from membench.models.interface import Models
from membench.models.retries.faults import Kind, classify
from membench.records import Hit, Query, Session
from membench.settings import Settings, silence_telemetry

T = TypeVar("T")
_PREFIX = "membench-"


class Hosted(ABC):
    """Base class for a memory that is stored on a server, under the name of its namespace."""

    name: ClassVar[str]
    info: ClassVar[AdapterInfo]  # Its `keys` are the variables of the key and of the base URL.
    default_url: ClassVar[str]
    self_hostable: ClassVar[bool] = False  # A server of the user's own may need no key.
    reranks_late: ClassVar[bool] = False  # Its ranking changes after its memories can be found.
    traits = Traits(thread_safe=True, reopenable=True, remote=True, shares_store=True, unmetered=True)

    def __init__(self) -> None:
        self._closing = ExitStack()
        self._connected = self._reopened = self._deleted = False

    def url(self, settings: Settings) -> str:
        """Return the base URL that histories are sent to."""
        return self._endpoint(settings)[0]

    def missing(self, settings: Settings) -> str | None:
        key_variable, url_variable = self.info.keys
        url, key = self._endpoint(settings)
        if key or (self.self_hostable and url != self.default_url):
            return None
        own_server = f", or {url_variable} for a server of your own" if self.self_hostable else ""
        return f"Set {key_variable}{own_server}."

    def check(self, settings: Settings, models: Models) -> None:
        key_variable, url_variable = self.info.keys
        try:
            self._start(settings, models)
            self._probe()
        except KeyRejected as error:
            if classify(error).kind is Kind.QUOTA:
                raise InputError(str(error)) from error
            raise InputError(f"{self.info.title} rejected {key_variable}. {error}") from error
        except (CallFailed, Halt) as error:
            raise InputError(f"{self.info.title} cannot be used; check {url_variable}. {error}") from error
        finally:
            self.close()

    def open(self, context: Context) -> None:
        # Some SDKs take an empty id to mean everything in the account.
        if not context.namespace.startswith(_PREFIX) or context.namespace == _PREFIX:
            raise InputError(f"{context.namespace!r} is not a membench namespace, so it is left alone.")
        self._reopened = context.reopened
        self._context, self._namespace, self._state = context, context.namespace, dict(context.state)
        self._host = host = urlsplit(self._endpoint(context.settings)[0]).hostname
        # Another server would report the memory as empty, or as deleted.
        if (first_host := self._state.get("host", host)) != host:
            raise InputError(f"This memory is on {first_host}, not {host}. Point {self.info.keys[1]} there.")
        if not context.reopened:
            self._remember(host=host)
        self._start(context.settings, context.models)
        self._connected = True
        if not context.reopened:
            self._create()

    def load_sessions(self, sessions: list[Session]) -> None:
        if self._deleted:
            self._state, self._deleted = {}, False
            self._remember(host=self._host)
            self._create()
        self._ingest(sessions)
        wait_until_searchable(self._search_written, sessions, self._context, reranks=self.reranks_late)
        if self._state.get(SUBMITTED):
            self._remember(**{SUBMITTED: None})

    @abstractmethod
    def search(self, query: Query) -> list[Hit]: ...

    def forget(self, session_ids: Collection[str]) -> None:
        held = self._state.get("sessions", {})
        if items := [item for session in session_ids for item in held.get(session, ())]:
            self._forget(items)
            self._remember(sessions={one: ids for one, ids in held.items() if one not in session_ids})

    def delete(self) -> None:
        """Delete the memory on the server.

        Its saved ids are kept, so that a later search can look for remains.
        """
        if self._connected:
            self._delete()
            self._deleted = True
        elif self._reopened:  # Saying nothing would take what is still there off the record.
            raise CallFailed(f"{self.info.title} could not be reached, so nothing was deleted.")

    def close(self) -> None:
        self._closing.close()

    def _create(self) -> None:  # noqa: B027
        """Make whatever must exist before the first write."""

    @abstractmethod
    def _ingest(self, sessions: list[Session]) -> None:
        """Send the sessions, and return once the server says that it has processed them."""

    def _search_written(self, query: Query) -> list[Hit]:
        """Search in the way that best shows whether ingested text has been indexed."""
        return self.search(query)

    @abstractmethod
    def _forget(self, items: list[str]) -> None:
        """Remove these items, as saved by `_remember_items`, and return once the server has done so."""

    @abstractmethod
    def _delete(self) -> None:
        """Remove whatever exists under the namespace, however little of it was recorded."""

    @abstractmethod
    def _connect(self, url: str, key: str | None, settings: Settings) -> None:
        """Make the SDK's client, with its own retries off, and have `_closing` close it."""

    @abstractmethod
    def _probe(self) -> None:
        """Make a free call that needs a valid key."""

    def _start(self, settings: Settings, models: Models) -> None:
        if problem := self.missing(settings):
            raise InputError(f"{self.info.title} has no key. {problem}")
        silence_telemetry()
        self._models = models
        self._connect(*self._endpoint(settings), settings)

    def _endpoint(self, settings: Settings) -> tuple[str, str | None]:
        key_field, url_field = (variable.lower() for variable in self.info.keys)
        key: SecretStr | None = getattr(settings, key_field)
        url: str = getattr(settings, url_field) or self.default_url
        return url.rstrip("/"), key.get_secret_value() if key else None

    def _remember(self, **values: Any) -> None:
        self._state = {**self._state, **values}
        self._context.save_state(self._state)

    def _remember_items(self, items: Iterable[tuple[str, str]], **values: Any) -> None:
        """Save pairs of a session's id and the id of something that the server holds of it."""
        sessions = {session: list(ids) for session, ids in self._state.get("sessions", {}).items()}
        for session, item in items:
            sessions.setdefault(session, []).append(item)
        self._remember(sessions=sessions, **values)

    def _read(self, request: Callable[[], T]) -> T | None:
        """Make a read request.

        After a deletion, return None if the server no longer knows the user. Otherwise a vanished memory is
        an error.
        """
        maybe_deleted = self._reopened and self._context.shared_workspace
        return self._unless_absent(request) if self._deleted or maybe_deleted else self._call(request)

    def _call(self, request: Callable[[], T], *, idempotent: bool = True) -> T:
        return self._models.retrier(self.name).call(request, idempotent=idempotent)

    def _unless_absent(self, request: Callable[[], T]) -> T | None:
        """Make a request that is safe to repeat, and return None in place of a 404."""

        def attempt() -> T | None:
            try:
                return request()
            except Exception as error:
                if classify(error).status == 404:
                    return None
                raise

        return self._call(attempt)

    def _allowed_k(self, k: int) -> int:
        """Lower k to the most hits that the server returns, with a warning."""
        limit = type(self).traits.most_hits or k  # The server's, which a preset does not lower.
        if k > limit:
            self._context.warn(f"{self.info.title} returns at most {limit} hits, fewer than k.")
        return min(k, limit)
