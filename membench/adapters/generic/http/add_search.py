"""The client of any server that implements the Agent Memory Leaderboard's Add/Search contract."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from membench.adapters.generic.aml import (
    KEY_VARIABLE,
    URL_VARIABLE,
    AddRequest,
    Message,
    SearchReply,
    SearchRequest,
)
from membench.adapters.generic.mapping.remote import server_name
from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import Context, Traits
from membench.adapters.support.chunking import split_turns, turn_text
from membench.adapters.support.polling import wait_until_searchable
from membench.adapters.support.provenance import Provenance
from membench.adapters.support.saved_sessions import SavedSessions
from membench.errors import CallFailed, Halt, InputError, KeyRejected
from membench.key_binding import same_server
from membench.models.batching import batched
from membench.models.interface import Models
from membench.records import Hit, Query, Session, Turn, moment
from membench.settings import Settings
from membench.validation import explain_invalid

_CHUNK_WORDS = 2000
_PIECE_CHARACTERS = 3600  # Too few to hold `_CHUNK_WORDS` words, even with a speaker's name.


class AddSearch(SavedSessions):
    name = "http"
    traits = Traits(thread_safe=True, reopenable=True, unmetered=True, shares_store=True)

    def __init__(
        self, url: str, api_key: str | None, auth: str, add_path: str, search_path: str, batch: int
    ) -> None:
        super().__init__()
        require_at_least(self.name, 1, batch=batch)
        self._url, self._server = url, server_name("http", url)
        self._api_key, self._auth, self._batch = api_key, auth, batch
        self._add_path, self._search_path = add_path, search_path
        self._provenance = Provenance()
        self._client: Any = None

    def check(self, settings: Settings, models: Models) -> None:
        """Search as a user that has no memories. A server may refuse that, so long as it is healthy."""
        self._connect(settings, models)
        try:
            try:
                self._post(self._search_path, SearchRequest(query="hello", user_id="membench-check", top_k=1))
            except CallFailed:
                self._retrier.call(lambda: self._client.get("/health").raise_for_status())
        except KeyRejected as error:
            raise InputError(
                f"Check {KEY_VARIABLE} and {URL_VARIABLE}, or the options api_key and auth: {error}"
            ) from None
        except (CallFailed, Halt) as error:
            raise InputError(f"Check the option url of the adapter http. {error}") from None
        finally:
            self.close()

    def open(self, context: Context) -> None:
        self._context, self._user = context, context.namespace
        self._connect(context.settings, context.models)
        super().open(context)

    def load_sessions(self, sessions: list[Session]) -> None:
        for session in sessions:
            at = round(moment(session["date"]).timestamp() * 1000) if session["date"] else None
            for index, chunk in enumerate(self._chunks(session)):
                request = AddRequest(
                    # The same on every retry, so that the server stores the chunk once.
                    request_id=f"{self._user}-{chunk[0]['id']}-{index}",
                    user_id=self._user,
                    session_id=f"{self._user}-{session['id']}",
                    messages=[
                        Message(role=turn["role"], content=turn_text(turn), timestamp=at) for turn in chunk
                    ],
                )
                reply = self._post(self._add_path, request)
                if not isinstance(reply, dict) or reply.get("success") is not True:
                    raise CallFailed(f"{self._server} did not confirm an Add: {reply!r:.200}")
        super().load_sessions(sessions)
        wait_until_searchable(self.search, sessions, self._context)

    def search(self, query: Query) -> list[Hit]:
        request = SearchRequest(query=query.text, user_id=self._user, top_k=query.k)
        try:
            found = SearchReply.model_validate(self._post(self._search_path, request)).data
        except ValidationError as error:
            raise CallFailed(f"{self._server} broke the Search contract. {explain_invalid(error)}") from None
        returned = [(one.content, _iso(one.created_at)) for one in found]
        traced = self._provenance.trace(returned)
        return [
            Hit(text, ids, one.score, date)
            for one, (text, date), ids in zip(found, returned, traced, strict=True)
        ]

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _remember(self, sessions: list[Session]) -> None:
        for session in sessions:
            for piece in _pieces(session):
                self._provenance.add(piece["id"], turn_text(piece), session["date"])

    def _chunks(self, session: Session) -> Iterator[list[Turn]]:
        return batched(_pieces(session), self._batch, _CHUNK_WORDS, _words)

    def _connect(self, settings: Settings, models: Models) -> None:
        import httpx

        shared = settings.aml_memory_api_key if same_server(self._url, settings.aml_memory_base_url) else None
        key = self._api_key or (shared.get_secret_value() if shared else None)
        header = (
            {"X-Api-Key": f"{key}"}
            if self._auth == "x-api-key"
            else {"Authorization": f"{self._auth.title()} {key}"}
        )
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(f"The key of {self._server} has a character that no HTTP header can carry.")
        self._client = httpx.Client(
            base_url=self._url, headers=header if key else None, timeout=settings.timeout_s
        )
        self._retrier = models.retrier(self._server)  # Its own, so that another server's outage spares it.

    def _post(self, path: str, request: BaseModel) -> Any:
        body = request.model_dump(exclude_none=True)
        response = self._retrier.call(lambda: self._client.post(path, json=body).raise_for_status())
        try:
            return response.json()
        except ValueError:
            raise CallFailed(f"{self._server} replied to {path} with something other than JSON.") from None


def _words(turn: Turn) -> int:
    return len(turn_text(turn).split())


def _pieces(session: Session) -> Iterator[Turn]:
    for turn in session["turns"]:
        yield from split_turns([turn], _PIECE_CHARACTERS) if _words(turn) > _CHUNK_WORDS else [turn]


def _iso(created_at: str | None) -> str | None:
    """Convert epoch milliseconds, which some servers echo, to an ISO date. Other text is left as it is."""
    if created_at and created_at.isdecimal() and 12 <= len(created_at) <= 13:
        return datetime.fromtimestamp(int(created_at) / 1000, UTC).isoformat(timespec="seconds")
    return created_at or None
