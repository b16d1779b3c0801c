"""Configures Cognee for this process, and makes one dataset's calls through the metering proxy."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from membench.adapters.protocol import Context
from membench.adapters.support.event_loop import wait_for
from membench.adapters.support.own_models import reviewed_replies, sdk_calls
from membench.errors import CallFailed

T = TypeVar("T")
_WATCH_S = 1.0
# Inherited, these could point Cognee at the user's own databases, other models or a tracing service.
_ITS_VARIABLES = (
    *("CACHE_", "COGNEE_", "DB_", "EMBEDDING_", "ENABLE_BACKEND_", "FALLBACK_", "GRAPH_", "LANGFUSE_"),
    *("LLM_", "MOCK_", "OTEL_", "STORAGE_", "STRUCTURED_OUTPUT_", "VECTOR_"),
)


@cache
def import_cognee(store: Path) -> None:
    """Set Cognee's settings in the environment and then import it, which is the only time it reads them."""
    store.mkdir(parents=True, exist_ok=True)
    (no_settings := store / "empty.env").touch()
    for name in [name for name in os.environ if name.upper().startswith(_ITS_VARIABLES)]:
        del os.environ[name]
    os.environ.update(
        TELEMETRY_DISABLED="1",
        COGNEE_TRACING_ENABLED="false",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        HF_HUB_OFFLINE="1",
        COGNEE_ENV_FILE=str(no_settings),  # Or the nearest .env would override all of these.
        PYTHON_DOTENV_DISABLED="1",
        DATA_ROOT_DIRECTORY=str(store / "data"),
        SYSTEM_ROOT_DIRECTORY=str(store / "system"),
        CACHE_ROOT_DIRECTORY=str(store / "cache"),
        COGNEE_LOGS_DIR=str(store / "logs"),
        COGNEE_LOG_FILE="false",
        LOG_LEVEL="CRITICAL",
        CACHING="false",  # Its session memory would show one question to the next.
        COGNEE_SKIP_CONNECTION_TEST="true",
        GRAPH_DATABASE_SUBPROCESS_ENABLED="false",
        VECTOR_DB_SUBPROCESS_ENABLED="false",
    )
    import_module("litellm.litellm_core_utils.default_encoding")  # Gives tiktoken its files offline.
    import_module("cognee")
    wait_for(_prepare_store())


async def _prepare_store() -> None:
    """Create Cognee's tables and default user once, or cases that start together would each try to."""
    from cognee.low_level import setup
    from cognee.modules.migrations.startup import run_migrations_and_block
    from cognee.modules.users.methods import get_default_user

    await setup()
    await run_migrations_and_block(None, None)
    await get_default_user()


@dataclass(frozen=True)
class CogneeResults:
    passages: list[tuple[str, str]]  # A document's id, and text of it.
    entities: list[str]
    facts: list[str]


class CogneeDataset:
    """The dataset that is named after a namespace. It exists from its first `add`."""

    def __init__(self, context: Context, model: str | None, embedding_model: str) -> None:
        self.embedding_size: int | None = context.state.get("embedding_size")
        self._name, self._models = context.namespace, context.models
        self._model, self._embedding_model = model, embedding_model
        self._proxy = context.models.proxy()
        if context.reopened and self.embedding_size:
            self._run("Reopening Cognee's dataset", self._use_this_proxy_key)

    def add(self, texts: Mapping[str, str]) -> None:
        """Add the texts, which are keyed by document id, and return once their graph is built."""
        import cognee
        from cognee.api.v1.cognify.cognify import raise_if_cognify_errored
        from cognee.tasks.ingestion.data_item import DataItem

        # Without `literal_text`, Cognee fetches a text that looks like a URL or a path.
        items = [DataItem(text, data_id=UUID(name), literal_text=True) for name, text in texts.items()]

        async def add() -> None:
            raise_if_cognify_errored(await cognee.add(items, self._name))
            await cognee.cognify([self._name], extractor="llm")

        with reviewed_replies(self._models):
            self._run("Adding to Cognee", add)

    def search(self, text: str, k: int) -> CogneeResults | None:
        """Return what Cognee's default search would show its own model, or None if the dataset is gone."""
        import cognee
        from cognee.modules.data.exceptions import DatasetNotFoundError
        from cognee.modules.retrieval.exceptions.exceptions import NoDataError
        from cognee.modules.retrieval.hybrid.entities import format_entities
        from cognee.modules.retrieval.utils.results import payload

        async def search() -> CogneeResults | None:
            try:
                [result] = await cognee.search(
                    text,
                    cognee.SearchType.HYBRID_COMPLETION,
                    datasets=[self._name],
                    top_k=k,
                    retriever_specific_config={"chunks_top_k": k},  # Or it stops at ten.
                    only_context=True,
                    verbose=True,
                )
            except DatasetNotFoundError:
                return None
            except NoDataError:
                return CogneeResults([], [], [])
            found = result["objects_result"] or {}
            return CogneeResults(
                [(str(one["document_id"]), one["text"]) for one in map(payload, found.get("chunks", ()))],
                [format_entities([one]).partition("\n### ")[2] for one in found.get("entities", ())],
                [fact["text"] for fact in found.get("facts", ())],
            )

        return self._run("Cognee's search", search)

    def forget(self, document: str | None = None) -> None:
        """Remove one document, or else the whole dataset."""
        import cognee

        async def forget() -> None:
            if await self._record():
                await cognee.forget(dataset=self._name, data_id=UUID(document) if document else None)

        self._run("Deleting from Cognee", forget)

    async def _record(self) -> Any:
        from cognee.modules.data.methods import get_authorized_dataset_by_name
        from cognee.modules.users.methods import get_default_user

        return await get_authorized_dataset_by_name(self._name, await get_default_user(), "delete")

    async def _use_this_proxy_key(self) -> None:
        """Give the dataset's cached vector store this instance's proxy key in place of its first opener's."""
        from cognee.context_global_variables import set_database_global_context_variables
        from cognee.infrastructure.databases.vector import get_vector_engine_async
        from cognee.infrastructure.databases.vector.embeddings import get_embedding_engine

        if record := await self._record():
            async with set_database_global_context_variables(record.id, record.owner_id):
                vectors = await get_vector_engine_async()
                vectors.embedding_engine._engine = get_embedding_engine()

    def _run(self, doing: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        with sdk_calls(self._models, doing):
            return wait_for(self._until_a_model_fails(doing, work, self._models.failed_calls))

    async def _until_a_model_fails(
        self, doing: str, work: Callable[[], Coroutine[Any, Any, T]], failed_before: int
    ) -> T:
        """Await the work, but cancel it once a model call fails or the run halts.

        Cognee would otherwise repeat for minutes a call that cannot succeed.
        """

        def failure() -> Exception | None:
            if self._models.failed_calls > failed_before:
                return self._models.halted or CallFailed(f"{doing} failed: a call to its model failed.")
            return self._models.halted

        self._choose_models()
        task = asyncio.create_task(work())
        while not (await asyncio.wait([task], timeout=_WATCH_S))[0]:
            if error := await asyncio.to_thread(failure):
                task.cancel()
                await asyncio.wait([task])
                raise error
        return task.result()

    def _choose_models(self) -> None:
        """Set Cognee's models for the current asyncio task alone, so that each case pays for its own."""
        from cognee.context_global_variables import embedding_config, llm_config
        from cognee.infrastructure.databases.vector.embeddings.config import EmbeddingConfig
        from cognee.infrastructure.llm.config import LLMConfig

        url, key = self._proxy.base_url, self._proxy.api_key
        llm_config.set(LLMConfig(llm_model=f"openai/{self._model}", llm_endpoint=url, llm_api_key=key))
        embedding_config.set(
            EmbeddingConfig(
                embedding_provider="openai_compatible",
                embedding_model=self._embedding_model,
                embedding_dimensions=self.embedding_size,
                embedding_endpoint=url,
                embedding_api_key=key,
            )
        )
