"""Starts a ReMe application that has file and memory jobs only, and calls no host of its own.

Indexing and chunking follow ReMe's `benchmark` configuration, and the rest its default one.
"""

import asyncio
from types import SimpleNamespace
from typing import Any

from reme import Application
from reme.config import resolve_app_config
from reme.utils import get_logger

from membench.adapters.protocol import Context
from membench.adapters.support.embeddings import Embedder
from membench.adapters.support.own_models import proxy_client_options

# Named one by one, so that no release can add a job that runs code or follows the wall clock.
_JOBS = (
    *("auto_memory", "auto_dream", "search", "node_search", "list_tags", "daily_list", "daily_write"),
    *("read", "write", "edit", "move", "frontmatter_read", "frontmatter_update", "delete", "daily_reindex"),
)
_STORES = ("tokenizer", "file_graph", "file_catalog", "file_chunker", "keyword_index", "tag_index")


class Embedding:
    """An embedder in the shape of an AgentScope model. It keeps a failure, which ReMe would only log."""

    def __init__(self, embedder: Embedder, size: int) -> None:
        self._embedder = embedder
        self.dimensions = size
        self.failure: Exception | None = None

    async def __call__(self, texts: list[str], **options: Any) -> Any:
        try:
            vectors = await asyncio.to_thread(self._embedder.documents, texts)
        except Exception as error:
            self.failure = error
            raise
        return SimpleNamespace(embeddings=vectors.tolist())


async def start(context: Context, model: str, max_tokens: int, embedding: Embedding | None) -> Any:
    get_logger(log_to_console=False, log_to_file=False, force_init=True)
    application = Application(**_config(context, model, max_tokens, embedding))
    if embedding:
        await application.update_component("as_embedding", "default", model=embedding)
    _omit_current_time(application.context.components["agent_wrapper"]["default"])
    await application.start()
    return application


async def stop(application: Any) -> None:
    await application.context.components["as_llm"]["default"].model.client.close()
    await application.close()


def _config(context: Context, model: str, max_tokens: int, embedding: Embedding | None) -> dict[str, Any]:
    default = resolve_app_config(config="default", log_config=False)
    benchmark = resolve_app_config(config="benchmark", log_config=False)
    client = proxy_client_options(context.models)
    llm = {
        "backend": "openai",
        "model": model,
        "max_retries": 0,
        "credential": {"api_key": client.pop("api_key"), "base_url": client.pop("base_url")},
        "client_kwargs": client,
        "parameters": {"max_tokens": max_tokens},
    }
    agent = default["components"]["agent_wrapper"]["default"]
    components = {
        **{kind: default["components"][kind] for kind in (*_STORES, "file_store")},
        "file_chunker": benchmark["components"]["file_chunker"],
        "as_llm": {"default": llm},
        "agent_wrapper": {"default": {**agent, "builtin_tools": [], "model_config": {"max_retries": 0}}},
    }
    if embedding:
        components["as_embedding"] = {"default": {"backend": "openai", "dimensions": embedding.dimensions}}
        components["embedding_store"] = {"default": {"backend": "local", "max_retries": 1}}
        components["file_store"]["default"]["embedding_store"] = "default"
    return {
        "workspace_dir": str(context.workspace / "reme"),
        "timezone": "UTC",
        "enable_logo": False,
        "log_to_console": False,
        "log_to_file": False,
        "service": benchmark["service"],  # Required, but never started.
        "jobs": {name: default["jobs"][name] for name in _JOBS}
        | {"index_update": benchmark["jobs"]["index_update"]},
        "components": components,
    }


def _omit_current_time(wrapper: Any) -> None:
    """Stop AgentScope from telling the model the real time, which would contradict the session's date."""
    build = wrapper._build_agent

    async def build_timeless(inputs: Any, **options: Any) -> tuple[Any, Any]:
        agent, inputs = await build(inputs, **options)
        agent.injection_config = agent.injection_config.model_copy(update={"inject_runtime_state": False})
        return agent, inputs

    wrapper._build_agent = build_timeless
