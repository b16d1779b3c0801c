"""Adapts Zep Cloud: its options, and the searches of a case's graph."""

from collections.abc import Callable
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any, Literal

from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import PRESET_HELP, SUBMITTED, AdapterInfo, Preset, VendorPreset
from membench.adapters.support.chunking import slices
from membench.adapters.support.vendor_presets import applies_preset
from membench.adapters.vendors.zep.connection import PAGE
from membench.adapters.vendors.zep.store import ZepStore
from membench.errors import CallFailed
from membench.records import Hit, Query, Session

_QUERY_CHARACTERS = 400
_CONTEXT_CHARACTERS = 50_000
_HITS_PER_ENTITY = 4  # Zep's own LoCoMo harness reads 15 facts and 5 entities.
_SUMMARY_MINUTES = 15  # The least time between two updates of an entity's summary.


class Zep(ZepStore):
    name = "zep"
    default_url = "https://api.getzep.com/api/v4"
    info = AdapterInfo(
        title="Zep",
        summary="A hosted temporal knowledge graph of facts and entities.",
        keys=("ZEP_API_KEY", "ZEP_BASE_URL"),
        sdk="zep-cloud",
        vendor_preset=VendorPreset(
            "Zep's LoCoMo harness (getzep/zep)",
            {"graph": "standalone", "scope": "mixed", "reranker": "cross_encoder"},
            hits=20,
            unmatched=(
                "its custom entity types",
                "its adding of one message at a time, all as the assistant's",
            ),
        ),
        option_help={
            **PRESET_HELP,
            "scope": "What a search returns: facts-first fills up with entities after the facts, mixed "
            "gives one entity for every three facts, facts gives facts alone, and auto leaves the "
            "choice to Zep.",
            "reranker": "How Zep orders facts and entities. It has no effect with scope=auto.",
            "graph": "Where a history is kept: in a user's graph, which is fed by threads, or in a "
            "standalone graph that belongs to no user.",
            "summary_minutes": "The number of minutes to wait after ingestion. Zep updates an entity's "
            "summary at most every 15 minutes.",
        },
    )

    @applies_preset
    def __init__(
        self,
        scope: Literal["facts-first", "mixed", "facts", "auto"] = "facts-first",
        reranker: Literal["cross_encoder", "rrf"] = "cross_encoder",
        graph: Literal["user", "standalone"] = "user",
        summary_minutes: float = 0,
        preset: Preset = "default",
    ) -> None:
        super().__init__(standalone=graph == "standalone")
        require_at_least(self.name, 0, summary_minutes=summary_minutes)
        self._scope, self._reranker, self._summary_minutes = scope, reranker, summary_minutes
        self._listed_facts = 0  # A run lists the memories before its first question.

    def _ingest(self, sessions: list[Session]) -> None:
        super()._ingest(sessions)
        if "graph" not in self._state:
            return
        self._context.models.sleep(self._summary_minutes * 60)
        self._remember(**{SUBMITTED: None})  # Or, once reopened, it would take a further load for this one.
        if self._scope != "facts" and self._summary_minutes < _SUMMARY_MINUTES:
            self._context.warn(
                f"Zep updates an entity's summary at most every {_SUMMARY_MINUTES} minutes, so summaries may "
                f"lack the latest turns. Use summary_minutes={_SUMMARY_MINUTES} to wait, or scope=facts."
            )

    def search(self, query: Query) -> list[Hit]:
        if "graph" not in self._state:
            return []
        if len(query.text) > _QUERY_CHARACTERS:
            self._context.warn(
                f"Zep searches by the first {_QUERY_CHARACTERS} characters of longer questions."
            )
        text = query.text[:_QUERY_CHARACTERS]
        if self._scope == "auto":
            return self._selection(text)[: query.k]
        if self._scope == "mixed":
            entities = self._entities(text, query.k // _HITS_PER_ENTITY)
            groups = slices(self._facts(text, query.k - len(entities)), _HITS_PER_ENTITY - 1)
            # In turns, so that the mix is the same wherever the reader's context ends.
            rounds = zip_longest(groups, slices(entities, 1), fillvalue=())
            return [hit for group in chain.from_iterable(rounds) for hit in group]
        facts = self._facts(text, query.k)
        return facts if self._scope == "facts" else facts + self._entities(text, query.k - len(facts))

    def list_memories(self) -> list[Hit]:
        if "graph" not in self._state:
            return []
        edges = self._graph_items(partial(self._client.graph.edge.list, self._state["graph"], page_size=PAGE))
        facts = [self._fact(edge) for edge in edges]
        self._listed_facts = len(facts)
        return facts

    def _facts(self, text: str, count: int) -> list[Hit]:
        edges = self._best(self._client.graph.search_edges, text, count)
        if len(edges) < min(count, self._listed_facts):
            self._context.warn(
                "Zep's search ranks a limited set, and gave fewer facts than were asked for although it "
                "holds more. Its context may be smaller than the others'."
            )
        return [*map(self._fact, edges)]

    def _entities(self, text: str, count: int) -> list[Hit]:
        return [*map(_summary, self._best(self._client.graph.search_nodes, text, count))]

    def _search_written(self, query: Query) -> list[Hit]:
        """Search for facts alone, since an entity can be found before its facts can."""
        return [*map(self._fact, self._best(self._client.graph.search_edges, query.text, query.k))]

    def _best(self, search: Callable[..., Any], text: str, count: int) -> list[Any]:
        request = partial(
            search, self._state["graph"], query=text, reranker=self._reranker, page_size=min(count, PAGE)
        )
        return list(islice(self._graph_items(request), count))

    def _selection(self, text: str) -> list[Hit]:
        reply = self._read(
            lambda: self._client.graph.get_context(
                self._state["graph"], query=text, include_results=True, max_characters=_CONTEXT_CHARACTERS
            )
        )
        if reply is None:
            return []
        if (found := reply.results) is None:
            raise CallFailed("Zep sent its context without the results that were asked for.")
        summaries: list[Any] = [
            *(found.nodes or ()),
            *(found.observations or ()),
            *(found.thread_summaries or ()),
        ]
        ranked = [(edge.selection_rank or 0, self._fact(edge)) for edge in found.edges or ()]
        ranked += [(each.selection_rank or 0, _summary(each)) for each in summaries]
        return [hit for _, hit in sorted(ranked, key=lambda pair: pair[0])]

    def _fact(self, edge: Any) -> Hit:
        turns = self._state.get("turns", {})
        sources = dict.fromkeys(turns[episode] for episode in edge.episode_uuids or () if episode in turns)
        # `expired_at` is when Zep noticed, by today's clock, so that date would mislead the reader.
        ended = " (superseded)" if edge.expired_at else ""
        if edge.invalid_at:
            ended = f" (no longer true from {edge.invalid_at})"
        return Hit(f"{edge.fact}{ended}", tuple(sources), edge.score, edge.valid_at)


def _summary(item: Any) -> Hit:
    """Make a hit of a summary. It names no source, or a main character's would earn recall for every turn."""
    return Hit(": ".join(filter(None, (getattr(item, "name", None), item.summary))), score=item.score)
