"""Adapts Graphiti, Zep's open-source temporal knowledge graph, on an embedded database."""

import json
import os
from collections.abc import Collection
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any, ClassVar, Literal

from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import AdapterInfo, CallEstimate, Context, Traits
from membench.adapters.support.chunking import encodable, session_batches, turn_text, turn_tokens
from membench.adapters.support.embeddings import EMBEDDING_HELP, EmbeddingChoice, Source
from membench.adapters.support.event_loop import wait_for
from membench.adapters.support.own_models import (
    MODEL_HELP,
    ChatChoice,
    ModelUser,
    reviewed_replies,
    sdk_calls,
    swallowed_failures,
)
from membench.errors import CallFailed
from membench.records import Hit, Query, Session, Turn
from membench.settings import Settings, silence_telemetry

_EPISODE_TOKENS = 2500
_FAILURES_IN_A_ROW = 3
_CALLS, _PROMPT_TOKENS, _REPLY_TOKENS = 5, 9000, 400  # For one episode.
_ADVICE = (
    "Try a stronger model, more max_tokens, or response_format=json_object if the server ignores schemas."
)


class Graphiti(ModelUser):
    name = "graphiti"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        title="Graphiti",
        summary="A model builds a temporal knowledge graph in an embedded database. Many calls a turn.",
        keys=("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        sdk="graphiti-core",
        extra="graphiti",
        option_help={
            "model": MODEL_HELP,
            **EMBEDDING_HELP,
            "batch_turns": "The largest number of turns in one episode. A larger number is cheaper, but a "
            "hit then names its source less exactly.",
            "response_format": "How the model is asked for JSON. Choose json_object for a server that "
            "cannot enforce a JSON schema.",
            "max_tokens": "The longest reply that Graphiti's model may write, in tokens.",
        },
    )
    traits = Traits(reopenable=True, shares_store=True)

    def __init__(
        self,
        model: str | None = None,
        embeddings: Source = "endpoint",
        embedding_model: str | None = None,
        batch_turns: int = 1,
        response_format: Literal["json_schema", "json_object"] = "json_schema",
        max_tokens: int = 16384,
    ) -> None:
        require_at_least(self.name, 1, batch_turns=batch_turns, max_tokens=max_tokens)
        self._chat: ChatChoice = ChatChoice(self.name, model)
        self._embedding: EmbeddingChoice = EmbeddingChoice(embeddings, embedding_model)
        self._batch_turns, self._response_format = batch_turns, response_format
        self._max_tokens = max_tokens
        self._graph: Any = None
        self._closing = ExitStack()
        self._has_facts = False
        self._episodes: dict[str, dict[str, Any]] = {}  # By uuid: its session, turns and date.

    def estimate(self, sessions: list[Session], default_model: str | None) -> list[CallEstimate] | None:
        if not (model := self._chat.name or default_model):
            return None
        work = session_batches(sessions, self._batch_turns, _EPISODE_TOKENS)
        sizes = [sum(map(turn_tokens, batch)) for _, batch in work]
        count, tokens = len(sizes), sum(sizes)
        repeated = 3 * 11 * tokens  # Three of the prompts show the ten episodes before as well.
        return [
            CallEstimate(model, count * _CALLS, count * _PROMPT_TOKENS + repeated, count * _REPLY_TOKENS),
            *self._embedding.estimate(count * _CALLS, 2 * tokens),
        ]

    def _import_sdk(self, settings: Settings) -> None:
        silence_telemetry()
        os.environ["PYTHON_DOTENV_DISABLED"] = "1"  # Its import would load any .env above its folder.
        import_module("membench.adapters.vendors.graphiti.sdk")

    def open(self, context: Context) -> None:
        self._import_sdk(context.settings)
        from graphiti_core.nodes import EpisodicNode

        from membench.adapters.vendors.graphiti.sdk import open_graph

        self._context = context
        model, embedder = self._chat.model(context.models), self._embedding.open(context)
        if not context.reopened:
            self._embedding.size(context)  # Fails before any extraction is paid for.
        opening = open_graph(context, model, embedder, self._response_format, self._max_tokens)
        self._graph = self._closing.enter_context(opening)
        # A database of one's own uses Kuzu's default group, which is empty and is never named.
        self._group = context.namespace if context.shared_workspace else ""
        for episode in wait_for(EpisodicNode.get_by_group_ids(self._graph.driver, [self._group])):
            self._episodes[episode.uuid] = json.loads(episode.name)
            self._has_facts |= bool(episode.entity_edges)

    def load_sessions(self, sessions: list[Session]) -> None:
        work = session_batches(sessions, self._batch_turns, _EPISODE_TOKENS)
        lost = in_a_row = 0
        with swallowed_failures(self._context, "Graphiti"):
            for session, batch in work:
                in_a_row = 0 if self._add(session, batch) else in_a_row + 1
                lost += bool(in_a_row)
                if in_a_row == _FAILURES_IN_A_ROW or (lost == len(work) and not self._episodes):
                    raise CallFailed(
                        f"Graphiti could not read its model's replies {in_a_row} times running. {_ADVICE}"
                    )
        if lost:
            self._context.warn(
                f"Graphiti lost {lost} of {len(work)} episodes to unreadable replies. {_ADVICE}"
            )
        if work and not self._has_facts:
            self._context.warn(f"Graphiti's model found no fact in {len(work)} episodes.")

    def search(self, query: Query) -> list[Hit]:
        from graphiti_core.search.search_config_recipes import EDGE_HYBRID_SEARCH_RRF

        if not query.text.strip():
            return []
        # What `search` does, except that it would write k into a recipe that all instances share.
        recipe = EDGE_HYBRID_SEARCH_RRF.model_copy(update={"limit": query.k})
        with sdk_calls(self._context.models, "Graphiti's search"):
            groups = [self._group] if self._group else None
            found = wait_for(self._graph.search_(encodable(query.text), recipe, group_ids=groups))
        return [self._hit(edge) for edge in found.edges]

    def list_memories(self) -> list[Hit]:
        from graphiti_core.edges import EntityEdge
        from graphiti_core.errors import GroupsEdgesNotFoundError

        try:
            edges = wait_for(EntityEdge.get_by_group_ids(self._graph.driver, [self._group]))
        except GroupsEdgesNotFoundError:
            return []
        return [self._hit(edge) for edge in sorted(edges, key=lambda edge: edge.created_at)]

    def forget(self, session_ids: Collection[str]) -> None:
        for uuid in [uuid for uuid, source in self._episodes.items() if source.get("session") in session_ids]:
            with sdk_calls(self._context.models, "Removing an episode from Graphiti"):
                wait_for(self._graph.remove_episode(uuid))
            del self._episodes[uuid]

    def delete(self) -> None:
        if self._graph:
            from graphiti_core.utils.maintenance.graph_data_operations import clear_data

            wait_for(clear_data(self._graph.driver, [self._group]))
            self._episodes, self._has_facts = {}, False

    def close(self) -> None:
        self._graph = None
        self._closing.close()

    def _add(self, session: Session, batch: list[Turn]) -> bool:
        """Add one episode. Return False if Graphiti could not read its model's replies."""
        from membench.adapters.vendors.graphiti.sdk import UNREADABLE

        source = {"session": session["id"], "turns": [turn["id"] for turn in batch], "date": session["date"]}
        said = datetime.fromisoformat(session["date"]) if session["date"] else datetime.now(UTC)
        # Graphiti finds the episodes before this one by time, so those of one session must not tie.
        said = said.replace(tzinfo=UTC) + timedelta(microseconds=len(self._episodes))
        body = encodable("\n".join(map(turn_text, batch)))
        name, group = json.dumps(source), self._group or None
        with sdk_calls(self._context.models, "Adding to Graphiti"):
            try:
                with reviewed_replies(self._context.models):
                    added = wait_for(
                        self._graph.add_episode(name, body, "conversation", said, group_id=group)
                    )
            except UNREADABLE:
                return False
        self._episodes[added.episode.uuid] = source
        self._has_facts |= bool(added.edges)
        return True

    def _hit(self, edge: Any) -> Hit:
        sources = [self._episodes[uuid] for uuid in edge.episodes if uuid in self._episodes]
        date = next((source["date"] for source in sources if source["date"]), None)
        # Without a date in the data, Graphiti's are counted from today, and would mislead the reader.
        bounds = {"from": edge.valid_at, "until": edge.invalid_at} if date else {}
        validity = " ".join(f"{word} {time:%Y-%m-%d}" for word, time in bounds.items() if time)
        text = f"{edge.fact} (valid {validity})" if validity else edge.fact
        if edge.invalid_at and not date:
            text += " (no longer valid)"
        return Hit(text, tuple(dict.fromkeys(turn for one in sources for turn in one["turns"])), date=date)
