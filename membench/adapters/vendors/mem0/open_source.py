"""Adapts open-source Mem0 (mem0ai), with a folder for each case, or one for all of an audit's users."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, ClassVar, Literal

from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import PRESET_HELP, AdapterInfo, CallEstimate, Context, Preset, Traits
from membench.adapters.support.chunking import encodable, session_batches, turn_text, turn_tokens
from membench.adapters.support.embeddings import EMBEDDING_HELP, ENDPOINT_TOKENS, EmbeddingChoice
from membench.adapters.support.own_models import MODEL_HELP, ChatChoice, ModelUser, sdk_calls
from membench.adapters.support.vendor_presets import applies_preset
from membench.adapters.vendors.mem0 import sdk as mem0_sdk
from membench.adapters.vendors.mem0.preset import PRESET
from membench.errors import CallFailed
from membench.models.tokens import truncate_to_tokens
from membench.records import Hit, Query, Session, Turn
from membench.settings import Settings

# Mem0's instructions, and the ten messages and ten memories that it shows beside each batch.
_PROMPT_TOKENS = 8400 + 900
_KEYLESS = "use mem0:infer=false, which needs no key or model"
_ALL = 1_000_000


class Mem0(ModelUser):
    name = "mem0"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        title="Mem0",
        summary="Open-source Mem0: a model extracts memories into a local vector store.",
        keys=("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        sdk="mem0ai",
        vendor_preset=replace(
            PRESET, unmatched=("the hosted platform, with its own extraction model and ranking",)
        ),
        option_help={
            **PRESET_HELP,
            "infer": "Extract memories with a model. When this is off, each turn is stored as it is, and no"
            " key is needed.",
            "model": MODEL_HELP,
            **EMBEDDING_HELP,
            "embeddings": EMBEDDING_HELP["embeddings"]
            + " With auto, it is the endpoint unless infer is off.",
            "batch_turns": "The largest number of turns in one extraction call.",
            "batch_tokens": "The largest number of tokens in one extraction call. Mem0 embeds them as one "
            "text, so they must fit the embedding model.",
            "max_tokens": "The longest reply that the extraction model may write, in tokens. Mem0 drops a "
            "reply that is cut off.",
        },
    )

    @applies_preset
    def __init__(
        self,
        infer: bool = True,
        model: str | None = None,
        embeddings: Literal["auto", "local", "endpoint"] = "auto",
        embedding_model: str | None = None,
        batch_turns: int = 10,
        batch_tokens: int = ENDPOINT_TOKENS,
        max_tokens: int = 4000,
        preset: Preset = "default",
    ) -> None:
        require_at_least(self.name, 1, batch_turns=batch_turns, max_tokens=max_tokens)
        require_at_least(self.name, 50, batch_tokens=batch_tokens)
        if embeddings == "auto":
            embeddings = "endpoint" if infer else "local"
        self._chat = ChatChoice(self.name, model, _KEYLESS) if infer else None
        self._embedding: EmbeddingChoice = EmbeddingChoice(embeddings, embedding_model)
        self._batch_turns = batch_turns if infer else 1
        self._batch_tokens, self._max_tokens = batch_tokens, max_tokens
        self._memory: Any = None
        self._closing = ExitStack()
        labels = [] if infer else ["no extraction"]
        if embeddings == "local":
            labels.append("local embeddings")
        if not mem0_sdk.has_spacy():
            labels.append("no spaCy")
        self.traits = Traits(reopenable=True, shares_store=True, labels=tuple(labels))

    def estimate(self, sessions: list[Session], default_model: str | None) -> list[CallEstimate] | None:
        work = session_batches(sessions, self._batch_turns, self._batch_tokens)
        sizes = [sum(map(turn_tokens, batch)) for _, batch in work]
        calls, tokens = len(sizes), sum(sizes)
        if not self._chat:
            return self._embedding.estimate(calls, tokens)
        if not (model := self._chat.name or default_model):
            return None
        written = sum(min(size, self._max_tokens) for size in sizes)  # About as much as was read.
        return [
            CallEstimate(model, calls, calls * _PROMPT_TOKENS + tokens, written),
            *self._embedding.estimate(2 * calls, tokens + written),
        ]

    def open(self, context: Context) -> None:
        self._context = context
        model = self._chat.model(context.models) if self._chat else None
        size = self._embedding.size(context)
        mem0_sdk.import_mem0(context.settings.home)
        if self._embedding.source == "local":
            embedding = mem0_sdk.LocalEmbedding(self._embedding.open(context), context)
        else:
            embedding = mem0_sdk.endpoint_embedding(context, self._embedding.model)
        opening = mem0_sdk.open_memory(context, embedding, size, model, self._max_tokens)
        self._memory = self._closing.enter_context(opening)

    def load_sessions(self, sessions: list[Session]) -> None:
        memory = self._memory
        memory.llm.unreadable = memory.embedding_model.failed = 0
        memory.vector_store.rejected.clear()
        work = session_batches(sessions, self._batch_turns, self._batch_tokens)
        for session, batch in work:
            self._context.models.sleep(0)  # Raises once the run is cancelled.
            self._add(session, batch)
        self._report_losses(len(work))

    def search(self, query: Query) -> list[Hit]:
        text = truncate_to_tokens(query.text, self._batch_tokens)
        if not text.strip():
            return []
        with sdk_calls(self._context.models, "Mem0's search"):
            return _hits(self._memory.search(text, filters=self._scope(), top_k=query.k))

    def list_memories(self) -> list[Hit]:
        found = self._memory.get_all(filters=self._scope(), top_k=_ALL)
        found["results"].sort(key=lambda memory: memory["created_at"])
        return _hits(found)

    def forget(self, session_ids: Collection[str]) -> None:
        for session in session_ids:
            found = self._memory.get_all(filters={**self._scope(), "session": session}, top_k=_ALL)
            for memory in found["results"]:
                self._memory.delete(memory["id"])

    def delete(self) -> None:
        if self._memory:
            self._memory.delete_all(**self._scope())

    def close(self) -> None:
        self._memory = None
        self._closing.close()

    def _import_sdk(self, settings: Settings) -> None:
        mem0_sdk.import_mem0(settings.home)

    def _scope(self) -> dict[str, str]:
        return {"user_id": self._context.namespace}

    def _add(self, session: Session, batch: list[Turn]) -> None:
        memory, date = self._memory, session["date"]
        # Mem0 drops a message whose role is a name, so the speaker goes in the text.
        messages = [
            {
                "role": "assistant" if turn["role"] == "assistant" else "user",
                "content": encodable(turn_text(turn)),
            }
            for turn in batch
        ]
        metadata: dict[str, Any] = {
            "session": session["id"],
            "turns": list(dict.fromkeys(turn["id"] for turn in batch)),
        }
        if date:
            metadata |= {"created_at": date, "said_at": date}  # An undated memory gets today's `created_at`.
        memory.llm.observation_date = date[:10] if date else "unknown"
        models, unreadable = self._context.models, memory.llm.unreadable
        with sdk_calls(models, "Adding to Mem0"):
            memory.add(
                messages,
                **self._scope(),
                metadata=metadata,
                infer=self._chat is not None,
                prompt=f"The new messages were written on {date}." if date else None,
            )
        models.review_replies(memory.llm.unreadable == unreadable)

    def _report_losses(self, calls: int) -> None:
        memory, losses = self._memory, []
        if memory.llm.unreadable:
            losses.append(
                f"Mem0 could not read {memory.llm.unreadable} of {calls} extraction replies, and lost their "
                "memories: they were cut off or not the JSON it asks for. Raise max_tokens, lower "
                "batch_turns or, since a small model may repeat itself without end, choose a stronger one."
            )
        if memory.embedding_model.failed:
            losses.append(f"Mem0 dropped {memory.embedding_model.failed} texts that could not be embedded.")
        if rejected := memory.vector_store.rejected:
            losses.append(f"Mem0 dropped {len(rejected)} memories that its vector store refused.")
        if calls and not memory.get_all(filters=self._scope(), top_k=1)["results"]:
            if losses:
                raise CallFailed(" ".join(["Nothing was stored.", *losses]))
            losses.append(f"Mem0's model found nothing to remember in {calls} batches.")
        for loss in losses:
            self._context.warn(loss)


def _hits(found: dict[str, Any]) -> list[Hit]:
    return [
        Hit(
            item["memory"],
            tuple(item["metadata"]["turns"]),
            item.get("score"),
            item["metadata"].get("said_at"),
        )
        for item in found["results"]
    ]
