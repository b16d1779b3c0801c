"""Builds a `mem0.Memory` that stays in its folder, downloads nothing and hides no loss."""

import copy
import json
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from membench.adapters.protocol import Context
from membench.adapters.support.embeddings import Embedder, warn_of_long_texts
from membench.adapters.support.own_models import proxy_client_options
from membench.adapters.support.shared_store import store_of
from membench.settings import silence_telemetry

_OBSERVATION_DATE = re.compile(r"(.*\n## Observation Date\n)[^\n]*(\n\n## Current Date\n.*)", re.DOTALL)
_NO_SPACY = (
    "Mem0 ran without spaCy, so with no entity boost or lemmas. To add them, install mem0ai[nlp] "
    "and run python -m spacy download en_core_web_sm."
)


def import_mem0(home: Path) -> ModuleType:
    """Import mem0 with its telemetry off, and with its folder in membench's home instead of ~/.mem0."""
    silence_telemetry()
    os.environ["MEM0_DIR"] = str(home / "mem0")
    import_module("mem0.vector_stores.qdrant")  # Which Mem0 would import only when an instance is made.
    return import_module("mem0")


class Extractor:
    """Wraps Mem0's model client, to date each prompt and to see the replies that Mem0 drops."""

    def __init__(self, llm: Any, context: Context) -> None:
        self._llm, self._context = llm, context
        self.observation_date = "unknown"
        self.unreadable = 0

    def generate_response(self, messages: list[dict[str, str]], **options: Any) -> str:
        *earlier, request = messages
        # The open-source `add` refuses a timestamp, and tells the model that "yesterday" is before today.
        if parts := _OBSERVATION_DATE.fullmatch(request["content"]):
            request = {**request, "content": parts[1] + self.observation_date + parts[2]}
        else:
            self._context.warn("The observation date in Mem0's extraction prompt could not be set.")
        listed = _listed_memories(self._llm.generate_response(messages=[*earlier, request], **options))
        usable = [
            item for item in listed or [] if isinstance(item, dict) and isinstance(item.get("text"), str)
        ]
        self.unreadable += usable != listed
        return json.dumps({"memory": usable})


def _listed_memories(reply: str | None) -> list[Any] | None:
    """Read a reply as Mem0 does."""
    from mem0.memory.utils import extract_json, remove_code_blocks

    text = remove_code_blocks(reply)
    for candidate in (text, extract_json(text)):
        try:
            parsed = json.loads(candidate, strict=False)
            listed = [] if parsed in ({}, {"memory": None}) else parsed["memory"]  # Nothing to remember.
        except (ValueError, KeyError, TypeError):
            continue
        return listed if isinstance(listed, list) else None
    return None


class LocalEmbedding:
    """A local model in the shape of a Mem0 embedder."""

    def __init__(self, embedder: Embedder, context: Context) -> None:
        self._embedder, self._context = embedder, context

    def embed(self, text: str, memory_action: str | None = None) -> Any:
        if memory_action == "search":
            return self._embedder.query(text).tolist()
        return self.embed_batch([text])[0]

    def embed_batch(self, texts: Sequence[str], memory_action: str = "add") -> Any:
        warn_of_long_texts(self._context, self._embedder, texts)
        return self._embedder.documents(texts).tolist()


class WatchedEmbedding:
    """Counts the texts that could not be embedded, which Mem0 drops with a log line."""

    def __init__(self, embedding: Any) -> None:
        self._embedding = embedding
        self.embed_batch = embedding.embed_batch  # Mem0 retries a failed batch through `embed`.
        self.failed = 0

    def embed(self, text: str, memory_action: str | None = None) -> Any:
        try:
            return self._embedding.embed(text, memory_action)
        except Exception:
            self.failed += 1
            raise


class WatchedStore:
    """Wraps Mem0's vector store, to see the failed inserts and keyword searches that Mem0 only logs."""

    def __init__(self, store: Any, context: Context) -> None:
        self._store, self._context = store, context
        self.rejected: set[str] = set()  # By id, since Mem0 retries a failed batch one memory at a time.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def insert(self, vectors: list[Any], payloads: list[Any], ids: list[str]) -> None:
        self.rejected.update(ids)
        self._store.insert(vectors=vectors, payloads=payloads, ids=ids)
        self.rejected.difference_update(ids)

    def keyword_search(self, *arguments: Any, **options: Any) -> Any:
        if (found := self._store.keyword_search(*arguments, **options)) is None:
            self._context.warn("Mem0's keyword search failed, so it ranked some questions by meaning alone.")
        return found


def endpoint_embedding(context: Context, model: str) -> Any:
    from mem0.configs.embeddings.base import BaseEmbedderConfig
    from mem0.embeddings.openai import OpenAIEmbedding

    return _through_proxy(OpenAIEmbedding(BaseEmbedderConfig(model=model, api_key="unused")), context)


@contextmanager
def open_memory(
    context: Context, embedding: Any, size: int, model: str | None, max_tokens: int
) -> Iterator[Any]:
    """Open a Mem0 that calls one user's metered models, on stores that an audit's users may share.

    With no `model`, it can only store text as it is.
    """
    build = partial(
        _build, size=size, model=model, max_tokens=max_tokens, shared=bool(context.shared_workspace)
    )
    with store_of(context, build, _close) as common:
        memory = copy.copy(common)
        memory.embedding_model = WatchedEmbedding(embedding)
        memory.vector_store = WatchedStore(common.vector_store, context)
        memory.llm = Extractor(_through_proxy(copy.copy(common.llm), context) if model else None, context)
        if not has_spacy():
            context.warn(_NO_SPACY)
        yield memory


def _build(folder: Path, size: int, model: str | None, max_tokens: int, shared: bool) -> Any:
    from mem0 import Memory

    unused = {"api_key": "unused", "openai_base_url": "http://127.0.0.1"}
    store = {"path": str(folder / "qdrant"), "embedding_model_dims": size, "on_disk": True}
    memory = Memory.from_config(
        {
            "llm": {"provider": "openai", "config": {**unused, "model": model, "max_tokens": max_tokens}},
            "embedder": {"provider": "openai", "config": unused},
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": str(folder / "history.db"),
        }
    )
    if shared:
        _one_call_at_a_time(memory.vector_store.client)
    memory.vector_store._bm25_encoder = _keyword_encoder()
    if has_spacy():
        memory.entity_store._bm25_encoder = _keyword_encoder()
    else:
        from mem0.utils import spacy_models

        # Otherwise Mem0 would run pip to fetch the model in the middle of a run.
        spacy_models._load_failed_full = spacy_models._load_failed_lemma = True
    return memory


def has_spacy() -> bool:
    """Whether spaCy and its English model are installed. The model is not on PyPI, so it is no dependency."""
    return bool(find_spec("spacy") and find_spec("en_core_web_sm"))


def _one_call_at_a_time(client: Any) -> None:
    """Put a lock round the embedded Qdrant's methods, since threads would corrupt it."""
    lock = threading.RLock()

    def locked(method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        with lock:
            return method(*arguments, **options)

    for name, member in vars(type(client)).items():
        if callable(member) and not name.startswith("_"):
            setattr(client, name, partial(locked, getattr(client, name)))


def _close(memory: Any) -> None:
    memory.close()
    memory.vector_store.client.close()  # `close` alone keeps the lock on the folder.


def _through_proxy(component: Any, context: Context) -> Any:
    """Give a Mem0 component a client of the proxy, since OPENROUTER_API_KEY overrides a configured URL."""
    from openai import OpenAI

    component.client = OpenAI(**proxy_client_options(context.models))
    return component


@cache
def _keyword_encoder() -> Any:
    """Build Mem0's BM25 encoder with the stop words of bm25s, which saves downloading a list of them."""
    from bm25s.stopwords import STOPWORDS_EN_PLUS
    from fastembed import SparseTextEmbedding

    unread = str(Path(__file__).parent)
    return SparseTextEmbedding(
        "Qdrant/bm25", cache_dir=unread, specific_model_path=unread, stopwords=set(STOPWORDS_EN_PLUS)
    )
