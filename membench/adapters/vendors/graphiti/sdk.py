"""Builds a Graphiti on an embedded Kuzu database, with membench's models."""

import asyncio
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import kuzu
from graphiti_core import Graphiti
from graphiti_core.cross_encoder.client import CrossEncoderClient
from graphiti_core.driver.kuzu_driver import KuzuDriver
from graphiti_core.embedder.client import EmbedderClient
from graphiti_core.graph_queries import get_fulltext_indices
from graphiti_core.llm_client.config import LLMConfig
from graphiti_core.llm_client.errors import EmptyResponseError
from graphiti_core.llm_client.openai_generic_client import OpenAIGenericClient
from openai import AsyncOpenAI
from pydantic import ValidationError

from membench.adapters.protocol import Context
from membench.adapters.support.embeddings import Embedder
from membench.adapters.support.event_loop import wait_for
from membench.adapters.support.own_models import proxy_client_options
from membench.adapters.support.shared_store import store_of

# It logs each unreadable reply as an error. The adapter reports them once, as a count.
logging.getLogger("graphiti_core.llm_client").setLevel(logging.CRITICAL)

UNREADABLE = (json.JSONDecodeError, EmptyResponseError, ValidationError)
_ATTEMPTS = 4  # As many as Graphiti makes.
# By default each database reserves 8 TB of addresses, so that the sixteenth cannot be opened.
_DATABASE_LIMITS: dict[str, Any] = {"max_db_size": 2**36, "buffer_pool_size": 2**30}


class _Model(OpenAIGenericClient):
    async def _generate_response_with_retry(self, *arguments: Any, **options: Any) -> dict[str, Any]:  # type: ignore[override]
        """Retry an unreadable reply at once, since Graphiti's own long waits would count as latency."""
        options["max_tokens"] = min(options["max_tokens"], self.max_tokens)  # Some prompts set their own.
        for _ in range(_ATTEMPTS):
            with suppress(*UNREADABLE):
                if isinstance(reply := await self._generate_response(*arguments, **options), dict):
                    return reply
        raise EmptyResponseError("The model wrote no JSON object.")


class _Embedding(EmbedderClient):
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    async def create(self, input_data: Any) -> list[float]:
        return (await self.create_batch([input_data] if isinstance(input_data, str) else input_data))[0]

    async def create_batch(self, input_data_list: list[str]) -> list[list[float]]:
        if not input_data_list:
            return []
        return list((await asyncio.to_thread(self._embedder.documents, input_data_list)).tolist())


class _NoReranker(CrossEncoderClient):
    """A stub reranker. The default search needs none, but Graphiti would otherwise build an OpenAI client."""

    async def rank(self, query: str, passages: list[str]) -> list[tuple[str, float]]:
        raise NotImplementedError("Graphiti is searched without a cross-encoder.")


@contextmanager
def open_graph(
    context: Context,
    model: str,
    embedder: Embedder,
    response_format: Literal["json_schema", "json_object"],
    max_tokens: int,
) -> Iterator[Any]:
    """Open a Graphiti that calls one user's metered models, on a database that an audit's users may share."""
    with store_of(
        context, lambda folder: wait_for(_open_database(folder / "graph.kuzu")), _close_database
    ) as driver:
        client = AsyncOpenAI(**proxy_client_options(context.models))
        try:
            yield Graphiti(
                graph_driver=driver,
                llm_client=_Model(
                    LLMConfig(model=model),
                    client=client,
                    max_tokens=max_tokens,
                    structured_output_mode=response_format,
                ),
                embedder=_Embedding(embedder),
                cross_encoder=_NoReranker(),
            )
        finally:
            wait_for(client.close())


async def _open_database(path: Path) -> KuzuDriver:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        driver = KuzuDriver()
    _close_database(driver)  # The driver takes no limits, so its database is replaced.
    driver.db = kuzu.Database(str(path), **_DATABASE_LIMITS)
    driver._database = ""  # Graphiti reads it whenever a group is named, and this driver never sets it.
    driver.setup_schema()
    driver.client = kuzu.AsyncConnection(driver.db, max_concurrent_queries=1)
    indexes, _, _ = await driver.execute_query("CALL SHOW_INDEXES() RETURN index_name")
    for query in get_fulltext_indices(driver.provider)[len(indexes) :]:  # The driver leaves them out.
        await driver.execute_query(query)
    return driver


def _close_database(driver: KuzuDriver) -> None:
    """Close the database, which the driver's own `close` leaves locked."""
    driver.client.close()
    driver.db.close()
