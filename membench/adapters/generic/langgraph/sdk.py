"""Opens a LangGraph store, and builds LangMem's manager on the metered model client."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from membench.adapters.support.chunking import encodable
from membench.adapters.support.embeddings import Embedder
from membench.adapters.support.event_loop import wait_for
from membench.adapters.support.own_models import proxy_client_options
from membench.errors import InputError
from membench.models.interface import Models

_INDEXED_FIELDS = ["text", "content.content"]  # Of a turn, and of a LangMem memory.


class MeteredEmbeddings(Embeddings):
    """Embeds through any adapter instance that is open, since an audit's store outlives some of them."""

    def __init__(self) -> None:
        self.embedders: list[Embedder] = []

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return list(self.embedders[0].documents([encodable(text) for text in texts]).tolist())

    def embed_query(self, text: str) -> list[float]:
        return list(self.embedders[0].query(encodable(text)).tolist())


@dataclass(frozen=True)
class OpenStore:
    store: BaseStore
    embeddings: MeteredEmbeddings
    close: Callable[[], None]


def open_store(
    source: Callable[..., Any] | BaseStore | None, name: str, size: int | None, folder: Path
) -> OpenStore:
    """Open the user's store or call its factory (`source`), or else make an InMemoryStore.

    `size` is the length of membench's vectors, or None if the store has an index of its own.
    """
    embeddings = MeteredEmbeddings()
    index = {"dims": size, "embed": embeddings, "fields": list(_INDEXED_FIELDS)}
    source = InMemoryStore if source is None else source
    taken = inspect.signature(source).parameters if callable(source) else {}
    if size and "index" not in taken:
        raise InputError(f"The option embeddings needs {name} to be a function with the keyword index.")
    if not size and "index" in taken and taken["index"].default is inspect.Parameter.empty:
        raise InputError(f"{name} takes an index, so set the option embeddings to local or endpoint.")
    keywords: dict[str, Any] = ({"index": index} if size else {}) | (
        {"folder": folder} if "folder" in taken else {}
    )
    with ExitStack() as stack:
        store = source(**keywords) if callable(source) else source
        if inspect.iscoroutine(store):
            store = wait_for(store)
        if isinstance(store, AbstractContextManager):
            store = stack.enter_context(store)
        elif isinstance(manager := store, AbstractAsyncContextManager):
            store = wait_for(manager.__aenter__())
            stack.callback(lambda: wait_for(manager.__aexit__(None, None, None)))
        if not isinstance(store, BaseStore):
            raise InputError(f"{name} must give a LangGraph BaseStore, not {type(store).__name__}.")
        return OpenStore(store, embeddings, stack.pop_all().close)


def memory_manager(store: BaseStore, namespace: tuple[str, ...], models: Models, model: str) -> Any:
    """Build LangMem's manager with its own prompt and defaults, on the metered model client."""
    from langchain_openai import ChatOpenAI
    from langmem import create_memory_store_manager

    chat = ChatOpenAI(model=model, use_responses_api=False, **proxy_client_options(models))
    return create_memory_store_manager(chat, namespace=namespace, store=store)
