"""Adapts Supermemory: a namespace for each case and a document for each session."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, Literal

from membench.adapters.protocol import PRESET_HELP, AdapterInfo, Preset, VendorPreset
from membench.adapters.support.chunking import slices, timestamp, transcripts
from membench.adapters.support.polling import wait_until
from membench.adapters.support.vendor_presets import applies_preset
from membench.adapters.vendors.hosted import Hosted, T
from membench.errors import CallFailed, InputError
from membench.records import Hit, Query, Session
from membench.settings import Settings

_DOCUMENT_CHARACTERS = 50_000
_PAGE = 100


class Supermemory(Hosted):
    name = "supermemory"
    default_url = "https://api.supermemory.ai"
    traits = replace(Hosted.traits, most_hits=100)
    info = AdapterInfo(
        title="Supermemory",
        summary="A hosted service that learns memories from documents, and searches both.",
        keys=("SUPERMEMORY_API_KEY", "SUPERMEMORY_BASE_URL"),
        sdk="supermemory",
        extra="supermemory",
        vendor_preset=VendorPreset(
            "Supermemory's benchmark (supermemoryai/memorybench)",
            {"search_mode": "hybrid", "threshold": 0.3},
            hits=10,
            unmatched=(
                "its sessions sent as JSON",
                "the summaries and passages that it attaches to each hit",
            ),
        ),
        option_help={
            **PRESET_HELP,
            "search_mode": "What a search returns: memories, chunks of the conversation, or both with "
            "hybrid.",
            "dreaming": "When Supermemory forms memories: dynamic waits to learn from related documents "
            "together, and instant is sooner but costs more.",
            "rerank": "Have Supermemory reorder its results.",
            "threshold": "The lowest relevance that a hit may have, from 0 to 1. By default Supermemory "
            "decides.",
        },
    )

    @applies_preset
    def __init__(
        self,
        search_mode: Literal["hybrid", "memories", "chunks"] = "hybrid",
        dreaming: Literal["dynamic", "instant"] = "dynamic",
        rerank: bool = False,
        threshold: float | None = None,
        preset: Preset = "default",
    ) -> None:
        super().__init__()
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError("The option threshold of the adapter supermemory must be from 0 to 1.")
        self._threshold = threshold
        self._search_mode, self._dreaming, self._rerank = search_mode, dreaming, rerank

    def _ingest(self, sessions: list[Session]) -> None:
        documents = [
            (session["id"], self._add(session, text))
            for session in sessions
            for text in transcripts(session, _DOCUMENT_CHARACTERS)
        ]
        for _, document in documents:
            wait_until(partial(self._learnt, document), self._context, "Supermemory's processing")
        if documents:
            self._remember_items(documents, filled=True)

    def search(self, query: Query) -> list[Hit]:
        chosen = {"rerank": "order" if self._rerank else None, "threshold": self._threshold}
        request = partial(
            self._client.search,
            self._namespace,
            query=query.text,
            search_mode=self._search_mode,
            limit=self._allowed_k(query.k),
            include={"documents": True},
            **{name: value for name, value in chosen.items() if value is not None},
        )
        hits = []
        found = self._read(request)
        for result in found.results if found else ():
            document = result.included and result.included.document
            metadata = {**(document.metadata if document else {}), **(result.metadata or {})}
            hits.append(_hit(result.memory or result.chunk or "", metadata, result.similarity))
        return hits

    def list_memories(self) -> list[Hit]:
        hits: list[Hit] = []
        for number in count(1):
            page = self._read(
                partial(self._client.list, self._namespace, "memories", page=number, limit=_PAGE)
            )
            if page is None:
                break
            hits += [_hit(memory.memory, memory.metadata or {}) for memory in page.memories]
            if number >= page.pagination.total_pages:
                break
        return hits

    def _read(self, request: Callable[[], T]) -> T | None:
        """Make a read request.

        Until its first document a namespace does not exist, so a 404 is then no error.
        """
        return super()._read(request) if self._state.get("filled") else self._unless_absent(request)

    def _forget(self, items: list[str]) -> None:
        for documents in slices(items, _PAGE):
            reply = self._call(partial(self._client.documents.delete, self._namespace, ids=documents))
            if reply.errors:
                raise CallFailed(f"Supermemory did not delete a document: {reply.errors[0].error}")

    def _delete(self) -> None:
        self._unless_absent(lambda: self._client.namespaces.delete(self._namespace))

    def _connect(self, url: str, key: str | None, settings: Settings) -> None:
        import supermemory

        client = supermemory.Supermemory(api_key=key, base_url=url, timeout=settings.timeout_s, max_retries=0)
        self._client: Any = self._closing.enter_context(client)

    def _probe(self) -> None:
        self._call(lambda: self._client.namespaces.list(limit=1))

    def _add(self, session: Session, text: str) -> str:
        date = session["date"]
        request = partial(
            self._client.add,
            self._namespace,
            # The heading also keeps a text that is only a link from being fetched as one.
            content=f"A conversation{f' on {date}' if date else ''}:\n{text}",
            metadata={"session": session["id"], "session_date": date or ""},
            dreaming=self._dreaming,
            **({"date": timestamp(date)} if date else {}),
        )
        return str(self._call(request, idempotent=False).id)

    def _learnt(self, document: str) -> bool:
        """Whether the document's memories exist, which can be minutes after its status is "done"."""
        progress = self._call(lambda: self._client.documents.get(self._namespace, document)).system
        if progress.status == "failed":
            raise CallFailed(f"Supermemory's processing of document {document} failed.")
        return bool(progress.status == "done" and progress.dreaming_status != "dreaming")


def _hit(text: str, metadata: dict[str, Any], score: float | None = None) -> Hit:
    session = metadata.get("session")
    return Hit(text, (session,) if session else (), score, metadata.get("session_date") or None)
