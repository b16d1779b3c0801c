"""Adapts Mem0 Platform: a user for each case, whose messages are added in order, each event awaited."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import PRESET_HELP, AdapterInfo, Preset
from membench.adapters.support.chunking import batches, turn_text
from membench.adapters.support.polling import wait_until
from membench.adapters.support.vendor_presets import applies_preset
from membench.adapters.vendors.hosted import Hosted
from membench.adapters.vendors.mem0.preset import PRESET
from membench.adapters.vendors.mem0.sdk import import_mem0
from membench.errors import CallFailed
from membench.records import Hit, Query, Session, Turn, moment
from membench.settings import Settings

_BATCH_TOKENS = 2_000  # The same batches as the open-source adapter makes by default.
_PAGE = 100


class Mem0Platform(Hosted):
    name = "mem0-platform"
    default_url = "https://api.mem0.ai"
    reranks_late = True  # Temporal enrichment ends after the add's event, and nothing reports it.
    traits = replace(Hosted.traits, most_hits=1_000)
    info = AdapterInfo(
        title="Mem0 Platform",
        summary="Mem0's hosted service, which extracts memories from messages.",
        keys=("MEM0_API_KEY", "MEM0_BASE_URL"),
        sdk="mem0ai",
        vendor_preset=PRESET,
        option_help={
            **PRESET_HELP,
            "batch_turns": "The largest number of turns sent in one call. With 1, every memory names its "
            "exact turn, but more calls are made.",
            "rerank": "Have Mem0 rerank its results.",
        },
    )

    @applies_preset
    def __init__(self, batch_turns: int = 10, rerank: bool = False, preset: Preset = "default") -> None:
        super().__init__()
        require_at_least(self.name, 1, batch_turns=batch_turns)
        self._batch_turns, self._rerank = batch_turns, rerank
        self._running_event: str | None = None
        self._replaced: set[str] = set()  # Ids from the last listing, which a run makes before any search.

    def _ingest(self, sessions: list[Session]) -> None:
        self._remember_items((session["id"], turn["id"]) for session in sessions for turn in session["turns"])
        for session in sessions:
            for turns in batches(session, self._batch_turns, _BATCH_TOKENS):
                self._add(turns, session["date"])

    def search(self, query: Query) -> list[Hit]:
        request = partial(
            self._client.search,
            query.text,
            filters={"user_id": self._namespace},
            top_k=self._allowed_k(query.k),
            rerank=self._rerank,
            reference_date=_epoch(query.asked_at),
        )
        return [self._hit(memory) for memory in (self._read(request) or {"results": []})["results"]]

    def list_memories(self) -> list[Hit]:
        return [*map(self._hit, self._memories())]

    def _memories(self) -> list[dict[str, Any]]:
        """List the user's memories, including the merged duplicates that Mem0 hides but still holds."""
        memories: list[dict[str, Any]] = []
        get_page = partial(self._client.get_all, filters={"user_id": self._namespace}, include_merged=True)
        for number in count(1):
            page = self._read(partial(get_page, page=number, page_size=_PAGE))
            memories += page["results"] if page else ()
            if not (page and page["results"] and page.get("next")):
                break
        self._replaced = {memory["id"] for memory in memories if memory.get("replaced_by")}
        return memories

    def _hit(self, memory: dict[str, Any]) -> Hit:
        """Make a hit, and mark it if it is superseded.

        Mem0 documents `replaced_by` only for listings, so the last listing is consulted too.
        """
        metadata, text = memory.get("metadata") or {}, memory["memory"]
        if memory.get("replaced_by") or memory.get("id") in self._replaced:
            text += " (superseded)"
        return Hit(text, metadata.get("turns", ()), memory.get("score"), metadata.get("date") or None)

    def _forget(self, items: list[str]) -> None:
        """Delete each memory whose metadata names one of these turns."""
        turns = set(items)
        for memory in self._memories():
            if turns.intersection(self._hit(memory).source_ids):
                self._remove(partial(self._client.delete, memory["id"]))

    def _delete(self) -> None:
        if self._running_event:  # It would write its memories after they had been deleted.
            with suppress(CallFailed):
                self._await(self._running_event, "Mem0's extraction", brief=True)
        self._remove(lambda: self._client.delete_all(user_id=self._namespace))
        self._remove(self._delete_user)

    def _remove(self, request: Callable[[], Any]) -> None:
        if event := (self._unless_absent(request) or {}).get("event_id"):
            self._await(event, "Mem0's deletion", brief=True)

    def _delete_user(self) -> Any:
        """Delete the user with a plain request, since the SDK's `delete_users` drops the event's id."""
        reply = self._client.client.delete(f"/v2/entities/user/{self._namespace}/").raise_for_status()
        return reply.json() if reply.content else None

    def _connect(self, url: str, key: str | None, settings: Settings) -> None:
        import httpx

        mem0 = import_mem0(settings.home)
        http = self._closing.enter_context(httpx.Client(timeout=settings.timeout_s))
        self._client = self._call(lambda: mem0.MemoryClient(api_key=key, host=url, client=http))

    def _probe(self) -> None:
        """Do nothing, since making the client has already tried the key."""

    def _add(self, turns: Sequence[Turn], date: str | None) -> None:
        request = partial(
            self._client.add,
            [{"role": turn["role"], "content": turn_text(turn)} for turn in turns],
            user_id=self._namespace,
            timestamp=_epoch(date),
            metadata={"turns": list(dict.fromkeys(turn["id"] for turn in turns)), "date": date or ""},
        )
        self._running_event = self._call(request, idempotent=False).get("event_id")
        if not self._running_event:
            raise CallFailed("Mem0 named no event for the messages, so their extraction cannot be awaited.")
        # One at a time, because each extraction builds on the memories before it.
        self._await(self._running_event, "Mem0's extraction")
        self._running_event = None

    def _await(self, event_id: str, what: str, *, brief: bool = False) -> None:
        def succeeded() -> bool:
            path = f"/v1/event/{event_id}/"  # The SDK has no method for events.
            event = self._call(lambda: self._client.client.get(path).raise_for_status().json())
            if event["status"] == "FAILED":
                raise CallFailed(f"{what} {event_id} failed. {event.get('error') or ''}".strip())
            return bool(event["status"] == "SUCCEEDED")

        wait_until(succeeded, self._context, what, brief=brief)


def _epoch(date: str | None) -> int | None:
    return int(moment(date).timestamp()) if date else None
