"""Adapts Cognee: a dataset for each case, and a document for each batch of turns.

It runs under `python=PATH`, so it imports nothing of membench that needs another package.
"""

from collections.abc import Collection
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, ClassVar, Literal
from uuid import uuid4

from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import AdapterInfo, CallEstimate, Context, Traits
from membench.adapters.support.chunking import dated_text, session_batches, turn_tokens
from membench.adapters.support.own_models import MODEL_HELP, ChatChoice, ModelUser
from membench.adapters.vendors.cognee.sdk import CogneeDataset, import_cognee
from membench.errors import CallFailed
from membench.records import Hit, Query, Session

if TYPE_CHECKING:
    from membench.settings import EndpointRole, Settings

_STORE = "cognee"
_DOCUMENT_TOKENS = 2000
_CALLS, _PROMPT_TOKENS, _REPLY_TOKENS = 2, 2000, 1200  # For one document: its graph and its summary.


class Cognee(ModelUser):
    name = "cognee"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        title="Cognee",
        summary="A model builds a knowledge graph beside the text. Returns passages, entities and facts.",
        keys=("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        sdk="cognee",
        own_environment="cognee==1.6.5",
        option_help={
            "model": MODEL_HELP,
            "embedding_model": "The embedding model to ask the embeddings endpoint for.",
            "batch_turns": "The largest number of turns in one document. A larger number is cheaper, but a "
            "hit then names its source less exactly.",
            "scope": "What a search returns: mixed alternates passages, entities and facts, and passages "
            "returns only the hits that name their turns.",
        },
    )
    # Remote, because its store is outside the case's folder: Cognee has one for the whole process.
    traits = Traits(reopenable=True, remote=True, shares_store=True, home_folder=_STORE)

    def __init__(
        self,
        model: str | None = None,
        embedding_model: str = "text-embedding-3-small",
        batch_turns: int = 6,
        scope: Literal["mixed", "passages"] = "mixed",
    ) -> None:
        require_at_least(self.name, 1, batch_turns=batch_turns)
        self._chat: ChatChoice = ChatChoice(self.name, model)
        self._embedding_model, self._batch_turns, self._scope = embedding_model, batch_turns, scope
        self._dataset: CogneeDataset | None = None

    def endpoint_roles(self) -> "list[EndpointRole]":
        return ["answer", "embedding"]

    def estimate(self, sessions: list[Session], default_model: str | None) -> list[CallEstimate] | None:
        if not (model := self._chat.name or default_model):
            return None
        work = session_batches(sessions, self._batch_turns, _DOCUMENT_TOKENS)
        sizes = [sum(map(turn_tokens, batch)) for _, batch in work]
        count, tokens = len(sizes), sum(sizes)
        replies = count * _REPLY_TOKENS
        return [
            CallEstimate(model, count * _CALLS, count * _PROMPT_TOKENS + _CALLS * tokens, replies),
            CallEstimate(self._embedding_model, count * 6, tokens + replies, 0),
        ]

    def _import_sdk(self, settings: "Settings") -> None:
        import_cognee(settings.home / _STORE)

    def open(self, context: Context) -> None:
        self._import_sdk(context.settings)
        self._context = context
        self._documents = dict(context.state.get("documents", {}))  # By id: its session, turns and date.
        # Cleaning up after a crash needs no chat model, and may have none.
        model = self._chat.name or context.models.default_model
        self._dataset = CogneeDataset(context, model, self._embedding_model)

    def load_sessions(self, sessions: list[Session]) -> None:
        texts = {}
        for session, batch in session_batches(sessions, self._batch_turns, _DOCUMENT_TOKENS):
            texts[document := str(uuid4())] = "\n".join(dated_text(session, turn) for turn in batch)
            turns = list(dict.fromkeys(turn["id"] for turn in batch))
            self._documents[document] = {"session": session["id"], "turns": turns, "date": session["date"]}
        if texts:
            dataset, models = self._opened, self._context.models
            self._chat.model(models)
            if not dataset.embedding_size:
                dataset.embedding_size = len(models.embed(self._embedding_model, ["size"])[0])
            self._save()
            dataset.add(texts)

    def search(self, query: Query) -> list[Hit]:
        if not (self._opened.embedding_size and query.text.strip()):
            return []
        found = self._opened.search(query.text, query.k)
        if found is None:
            if self._documents and not self._context.shared_workspace:  # An audit reopens deleted users.
                raise CallFailed("Cognee's store has lost this memory.")
            return []
        passages = [self._passage(document, text) for document, text in found.passages]
        if self._scope == "passages":
            return passages[: query.k]
        rounds = zip_longest(passages, map(Hit, found.entities), map(Hit, found.facts))
        return [hit for hit in chain.from_iterable(rounds) if hit][: query.k]

    def forget(self, session_ids: Collection[str]) -> None:
        for document in [one for one, source in self._documents.items() if source["session"] in session_ids]:
            self._opened.forget(document)
            del self._documents[document]
            self._save()

    def delete(self) -> None:
        if self._dataset:
            self._dataset.forget()
            self._documents = {}
            self._save()

    @property
    def _opened(self) -> CogneeDataset:
        assert self._dataset
        return self._dataset

    def _save(self) -> None:
        self._context.save_state(
            {"documents": self._documents, "embedding_size": self._opened.embedding_size}
        )

    def _passage(self, document: str, text: str) -> Hit:
        source = self._documents.get(document, {})
        return Hit(text, tuple(source.get("turns", ())), date=source.get("date"))
