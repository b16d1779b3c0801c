"""Adapts Hindsight, hosted or self-hosted: a bank for each case and a document for each session."""

import re
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, Literal
from uuid import uuid4

from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import PRESET_HELP, AdapterInfo, Preset, VendorPreset
from membench.adapters.support.chunking import slices, timestamp, transcripts
from membench.adapters.support.polling import wait_until
from membench.adapters.support.vendor_presets import applies_preset
from membench.adapters.vendors.hosted import Hosted
from membench.errors import CallFailed
from membench.models.tokens import estimate_tokens
from membench.records import Hit, Query, Session
from membench.settings import Settings

_DOCUMENT_CHARACTERS = 50_000
_DOCUMENTS_PER_CALL = 20
_RECALL_TOKENS = 4_096  # Hindsight's default. It has no k, so a large k asks for more.
_TOKENS_PER_HIT = 200
_QUERY_TOKENS = 500  # The server's default. It drops the rest, and its reply does not say so.
_UNLIMITED = -1
_PAGE = 100


class Hindsight(Hosted):
    name = "hindsight"
    default_url = "https://api.hindsight.vectorize.io"
    self_hostable = True
    info = AdapterInfo(
        title="Hindsight",
        summary="Extracted facts and observations, recalled by meaning, keyword, graph and time.",
        keys=("HINDSIGHT_API_KEY", "HINDSIGHT_BASE_URL"),
        sdk="hindsight-client",
        extra="hindsight",
        vendor_preset=VendorPreset(
            "Hindsight's benchmark (vectorize-io/agent-memory-benchmark)",
            {"budget": "high", "max_tokens": 32_768, "chunk_tokens": 16_384, "observations": False},
            unmatched=(
                "its reading of every result, where k or the context budget ends the list",
                "the token limits and extraction instructions that it varies by data set",
            ),
        ),
        option_help={
            **PRESET_HELP,
            "budget": "How much effort Hindsight spends on each search. This is not a spending cap.",
            "max_tokens": "The number of tokens of facts that a search asks for. By default it is 200 for "
            "each hit, and at least 4,096.",
            "chunk_tokens": "The number of tokens of the original conversation that a search asks for. Each"
            " passage is shown with the first fact drawn from it.",
            "observations": "Have Hindsight consolidate facts into observations.",
        },
    )

    @applies_preset
    def __init__(
        self,
        budget: Literal["low", "mid", "high"] = "mid",
        max_tokens: int | None = None,
        chunk_tokens: int = 0,
        observations: bool = True,
        preset: Preset = "default",
    ) -> None:
        super().__init__()
        require_at_least(self.name, 1, max_tokens=max_tokens)
        require_at_least(self.name, 0, chunk_tokens=chunk_tokens)
        self._budget, self._max_tokens = budget, max_tokens
        self._chunk_tokens, self._observations = chunk_tokens, observations

    def _create(self) -> None:
        switches = {} if self._observations else {"enable_observations": False}
        self._ask(self._client.acreate_bank, self._namespace, **switches)

    def _ingest(self, sessions: list[Session]) -> None:
        documents: list[dict[str, Any]] = [
            {
                "content": text,
                "context": "A conversation",
                "timestamp": timestamp(session["date"]) or "unset",  # Left out, it would mean now.
                "document_id": str(uuid4()),  # A repeated id would replace the earlier document.
                "metadata": {"session": session["id"]},
            }
            for session in sessions
            for text in transcripts(session, _DOCUMENT_CHARACTERS)
        ]
        self._remember_items((each["metadata"]["session"], each["document_id"]) for each in documents)
        self._extraction_errors = 0
        for batch in slices(documents, _DOCUMENTS_PER_CALL):
            # The operation's id is ours, which makes the call safe to repeat.
            reply = self._ask(
                self._client.aretain_batch,
                self._namespace,
                list(batch),
                retain_async=True,
                operation_id=str(uuid4()),
            )
            if not reply.success:
                raise CallFailed("Hindsight refused the documents.")
            for operation in reply.operation_ids or [reply.operation_id]:
                wait_until(partial(self._retained, operation), self._context, "Hindsight's extraction")
        wait_until(self._consolidated, self._context, "Hindsight's consolidation")
        self._report_losses()

    def _report_losses(self) -> None:
        """Warn of failed extractions and consolidations, which Hindsight still reports as completed."""
        warn = self._context.warn
        if self._extraction_errors:
            warn(f"Hindsight failed to extract facts from {self._extraction_errors} parts of a history.")
        try:
            stats = self._ask(
                self._client.banks.get_agent_stats, self._namespace, refresh=True, **self._timeout
            )
        except CallFailed as error:  # The ingestion is paid for, so it is still used.
            warn(f"Whether Hindsight consolidated every fact could not be checked. {error}")
            return
        if stats.failed_consolidation:
            warn(f"Hindsight failed to consolidate {stats.failed_consolidation} facts into observations.")

    def search(self, query: Query) -> list[Hit]:
        if not re.search(r"\w", query.text):  # The server refuses it.
            return []
        if estimate_tokens(query.text) > _QUERY_TOKENS:
            self._context.warn(
                f"By default Hindsight searches by a question's first {_QUERY_TOKENS} tokens only."
            )
        request = self._request(
            self._client.arecall,
            self._namespace,
            query.text,
            budget=self._budget,
            max_tokens=self._max_tokens or max(_RECALL_TOKENS, query.k * _TOKENS_PER_HIT),
            query_timestamp=timestamp(query.asked_at),
            include_chunks=self._chunk_tokens > 0,
            max_chunk_tokens=self._chunk_tokens,
            include_source_facts=True,
            max_source_facts_tokens=_UNLIMITED,  # They give an observation its sessions, and reach no reader.
        )
        if (reply := self._read(request)) is None:
            return []
        if reply.source_facts_truncated:
            self._context.warn(
                "Hindsight left out some observations' source facts, so its recall is understated."
            )
        facts, unshown_chunks = reply.source_facts or {}, dict(reply.chunks or {})
        return [
            _hit(
                result,
                [facts[source] for source in result.source_fact_ids or () if source in facts],
                result.scores and result.scores.final,
                unshown_chunks.pop(result.chunk_id, None),
            )
            for result in reply.results[: query.k]
        ]

    def list_memories(self) -> list[Hit]:
        listed: list[Any] = []
        while True:
            request = self._request(
                self._client.alist_memories, self._namespace, limit=_PAGE, offset=len(listed)
            )
            if (page := self._read(request)) is None:
                break
            listed += page.items
            if not page.items or len(listed) >= page.total:
                break
        by_id = {memory.id: memory for memory in listed}
        return [
            _hit(memory, [by_id[source] for source in memory.source_memory_ids or () if source in by_id])
            for memory in listed
        ]

    def _forget(self, items: list[str]) -> None:
        delete = self._client.documents.delete_document
        for document in items:
            self._unless_absent(self._request(delete, self._namespace, document, **self._timeout))
        wait_until(self._consolidated, self._context, "Hindsight's consolidation")

    def _delete(self) -> None:
        self._unless_absent(self._request(self._client.adelete_bank, self._namespace))

    def _connect(self, url: str, key: str | None, settings: Settings) -> None:
        import hindsight_client
        from anyio.from_thread import start_blocking_portal

        # The SDK's connections belong to one event loop, while calls come from many threads.
        self._portal = self._closing.enter_context(start_blocking_portal())
        self._client = hindsight_client.Hindsight(url, key, timeout=settings.timeout_s, max_attempts=1)
        self._closing.callback(self._portal.call, self._client.aclose)
        self._timeout = {"_request_timeout": settings.timeout_s}  # For the SDK's generated methods.

    def _probe(self) -> None:
        self._ask(self._client.banks.list_banks, limit=1, **self._timeout)

    def _ask(self, method: Callable[..., Awaitable[Any]], *arguments: Any, **fields: Any) -> Any:
        return self._call(self._request(method, *arguments, **fields))

    def _request(
        self, method: Callable[..., Awaitable[Any]], *arguments: Any, **fields: Any
    ) -> Callable[[], Any]:
        return lambda: self._portal.call(partial(method, *arguments, **fields))

    def _retained(self, operation: str) -> bool:
        work = self._ask(
            self._client.operations.get_operation_status, self._namespace, operation, **self._timeout
        )
        if work.status not in ("pending", "processing", "completed"):
            reason = work.error_message or ""
            raise CallFailed(f"Hindsight's extraction {operation} ended as {work.status}. {reason}".strip())
        if work.status != "completed":
            return False
        self._extraction_errors += (work.result_metadata or {}).get("extraction_errors_count") or 0
        return True

    def _consolidated(self) -> bool:
        """Whether the server has finished forming observations, which it does in operations of its own."""
        listing = partial(
            self._ask, self._client.operations.list_operations, self._namespace, limit=1, **self._timeout
        )
        # "pending" twice, because an operation that ends between two looks may queue another.
        if any(listing(status=status).total for status in ("pending", "processing", "pending")):
            return False
        if failed := listing(status="failed").operations:
            raise CallFailed(
                f"Hindsight's {failed[0].task_type} failed. {failed[0].error_message or ''}".strip()
            )
        return True


def _hit(memory: Any, source_facts: Iterable[Any] = (), score: float | None = None, chunk: Any = None) -> Hit:
    sessions = ((fact.metadata or {}).get("session") for fact in (memory, *source_facts))
    happened = f" (happened {memory.occurred_start})" if memory.occurred_start else ""
    passage = f"\nFrom the conversation: {chunk.text}" if chunk else ""
    return Hit(
        memory.text + happened + passage,
        tuple(dict.fromkeys(filter(None, sessions))),
        score,
        memory.mentioned_at,
    )
