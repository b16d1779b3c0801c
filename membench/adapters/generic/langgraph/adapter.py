"""The adapter for any LangGraph `BaseStore`, which holds the turns or what LangMem extracts from them."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from membench.adapters.loading.options import require_at_least
from membench.adapters.loading.source import installed_version
from membench.adapters.loading.user_code import load_object, read_class_file
from membench.adapters.protocol import AdapterInfo, CallEstimate, Context, Traits
from membench.adapters.support.chunking import (
    dated_text,
    encodable,
    session_batches,
    slices,
    turn_tokens,
)
from membench.adapters.support.embeddings import EMBEDDING_HELP, EmbeddingChoice, Source
from membench.adapters.support.own_models import (
    MODEL_HELP,
    ChatChoice,
    ModelUser,
    sdk_calls,
    swallowed_failures,
)
from membench.adapters.support.shared_store import store_of
from membench.errors import CallFailed, InputError
from membench.extras import install_hint
from membench.records import Hit, Query, Session
from membench.settings import Settings, silence_telemetry

_PAGE = 100  # Items in one write or listing.
_EXTRACTION_TOKENS = 4000
_PROMPT_TOKENS, _REPLY_TOKENS = 1500, 400  # Of one extraction, beside its turns.


class LangGraph(ModelUser):
    name = "langgraph"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "LangGraph store",
        "LangGraph's store, searched by meaning. It holds the turns, or the memories that LangMem extracts.",
        keys=("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        sdk="langgraph",
        extra="langgraph",
        option_help={
            "store": "Your own BaseStore, or a function that makes one, as FILE.py:NAME. The default is "
            "LangGraph's InMemoryStore.",
            "extract": "Store what LangMem extracts with a chat model, in place of the turns.",
            "model": MODEL_HELP,
            **EMBEDDING_HELP,
            "batch_turns": "The largest number of turns that LangMem reads in one call.",
        },
        local_options=("store",),
    )

    def __init__(
        self,
        store: str | None = None,
        extract: bool = False,
        model: str | None = None,
        embeddings: Source | None = None,
        embedding_model: str | None = None,
        batch_turns: int = 20,
    ) -> None:
        require_at_least(self.name, 1, batch_turns=batch_turns)
        if model and not extract:
            raise InputError("The adapter langgraph calls a chat model only with extract=true.")
        if store and not store.rpartition(":")[0].endswith(".py"):
            raise InputError("The option store of the adapter langgraph must look like FILE.py:NAME.")
        self.name = "langmem" if extract else "langgraph"
        self._store_name, self._batch_turns = store, batch_turns
        self._file = read_class_file(store) if store else None
        self.source_sha256 = hashlib.sha256(self._file[1]).hexdigest() if self._file else None
        self._chat = ChatChoice(self.name, model, "use extract=false") if extract else None
        if embeddings or embedding_model or not store:  # Otherwise the user's store has its own index.
            self._embedding = EmbeddingChoice(embeddings or "local", embedding_model)
        self.traits = Traits(
            remote=bool(store),
            shares_store=True,
            unmetered=bool(store),
            runs_local_code=bool(store),
            labels=() if extract else ("no extraction",),
        )
        self._resources = ExitStack()
        self._store: Any = None
        self._sources: dict[str, dict[str, str | None]] = {}  # By a LangMem key: each session's date.

    def missing(self, settings: Settings) -> str | None:
        if self._chat and not installed_version("langmem"):
            return f"extract=true needs the package langmem. {install_hint('langmem', 'langmem')}"
        return super().missing(settings)

    def version(self) -> str | None:
        version = installed_version("langgraph")
        return f"{version}, langmem {installed_version('langmem')}" if self._chat else version

    def estimate(self, sessions: list[Session], default_model: str | None) -> list[CallEstimate] | None:
        work = session_batches(sessions, self._batch_turns, _EXTRACTION_TOKENS)
        sizes = [sum(map(turn_tokens, batch)) for _, batch in work]
        count, tokens = len(sizes), sum(sizes)
        if self._embedding is None:
            return None
        if not self._chat:
            return self._embedding.estimate(len(sessions), tokens)
        if not (model := self._chat.name or default_model):
            return None
        return [
            CallEstimate(model, count, count * _PROMPT_TOKENS + tokens, count * _REPLY_TOKENS),
            *self._embedding.estimate(6 * count, tokens),
        ]

    def _import_sdk(self, settings: Settings) -> None:
        silence_telemetry()
        for prefix in ("LANGSMITH", "LANGCHAIN"):  # Tracing would send the history to LangSmith.
            os.environ.update({f"{prefix}_TRACING": "false", f"{prefix}_TRACING_V2": "false"})
        for module in ("langchain_openai", "langmem") if self._chat else ():
            import_module(module)
        import_module("membench.adapters.generic.langgraph.sdk")
        self._source = load_object(self._store_name or "", *self._file) if self._file else None

    def open(self, context: Context) -> None:
        self._context, self._namespace = context, ("memories", context.namespace)
        self._import_sdk(context.settings)
        from membench.adapters.generic.langgraph import sdk

        size = self._embedding.size(context) if self._embedding else None
        make = partial(sdk.open_store, self._source, self._store_name or "", size)
        with sdk_calls(context.models, "Opening the store"):
            opened = self._resources.enter_context(store_of(context, make, lambda each: each.close()))
        self._store = opened.store
        if self._embedding:
            embedder = self._embedding.open(context)
            opened.embeddings.embedders.append(embedder)
            self._resources.callback(opened.embeddings.embedders.remove, embedder)
        if self._chat:
            model = self._chat.model(context.models)
            self._manager = sdk.memory_manager(self._store, self._namespace, context.models, model)

    def load_sessions(self, sessions: list[Session]) -> None:
        with sdk_calls(self._context.models, f"Adding to {self.name}"):
            if self._chat:
                self._extract(sessions)
            else:
                self._put_turns(sessions)

    def search(self, query: Query) -> list[Hit]:
        with sdk_calls(self._context.models, "The store's search"):
            found = self._store.search(self._namespace, query=encodable(query.text), limit=query.k)
        if found and query.text and all(item.score is None for item in found):
            self._context.warn("The store gave no scores. Without an index, its search ignores the question.")
        return [self._hit(item, item.score) for item in found]

    def list_memories(self) -> list[Hit]:
        return [self._hit(item) for item in self._items()]

    def forget(self, session_ids: Sequence[str]) -> None:
        """Delete each item that one of these sessions wrote or changed, since a store has no sessions."""
        for item in self._items():
            if set(session_ids).intersection(self._sources.get(item.key) or [item.value.get("session")]):
                self._store.delete(item.namespace, item.key)

    def delete(self) -> None:
        if self._store is not None:
            for item in self._items():
                self._store.delete(item.namespace, item.key)
        elif self._file and self._context.reopened:
            raise CallFailed("The store could not be opened, so nothing was deleted.")

    def close(self) -> None:
        self._resources.close()

    def _put_turns(self, sessions: list[Session]) -> None:
        from langgraph.store.base import PutOp

        for session in sessions:
            for turns in slices(session["turns"], _PAGE):
                # InMemoryStore fails on a batch that holds one text twice.
                pending: dict[str, PutOp] = {}
                for turn in turns:
                    if (text := encodable(dated_text(session, turn))) in pending:
                        self._store.batch(list(pending.values()))
                        pending = {}
                    value = {"text": text, "session": session["id"], "date": session["date"]}
                    pending[text] = PutOp(self._namespace, turn["id"], value)
                self._store.batch(list(pending.values()))

    def _extract(self, sessions: list[Session]) -> None:
        work = session_batches(sessions, self._batch_turns, _EXTRACTION_TOKENS)
        with swallowed_failures(self._context, "LangMem"):
            for session, batch in work:
                messages = [
                    {"role": turn["role"], "content": encodable(dated_text(session, turn))} for turn in batch
                ]
                for put in self._manager.invoke({"messages": messages}):
                    stored = self._store.get(self._namespace, put["key"])
                    if stored is None or stored.value != put["value"]:  # LangMem ignores a failed write.
                        raise CallFailed("The store did not keep a memory that LangMem wrote.")
                    self._sources.setdefault(put["key"], {})[session["id"]] = session["date"]
        if not self._sources and work:
            self._context.warn("LangMem's model extracted no memory. It must be able to call tools.")

    def _items(self) -> list[Any]:
        """List the namespace's items.

        It reads pages until one has nothing new, as a store may shorten pages.
        """
        items: dict[tuple[Any, str], Any] = {}
        with sdk_calls(self._context.models, "Listing the store"):
            while True:
                page = self._store.search(self._namespace, limit=_PAGE, offset=(count := len(items)))
                items.update({(tuple(item.namespace), item.key): item for item in page})
                if len(items) == count:
                    # A store whose search strays into another namespace must not get that deleted.
                    return [item for item in items.values() if tuple(item.namespace) == self._namespace]

    def _hit(self, item: Any, score: float | None = None) -> Hit:
        if "text" in item.value:
            return Hit(item.value["text"], (item.key,), score, item.value.get("date"))
        content = item.value.get("content")
        text = content.get("content", content) if isinstance(content, dict) else content
        sources = self._sources.get(item.key, {})
        date = next(reversed(sources.values()), None)
        return Hit(text if isinstance(text, str) else json.dumps(text), tuple(sources), score, date)
