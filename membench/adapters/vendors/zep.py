"""Adapts Zep Cloud: a graph for each case, filled through the Batch API."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sized
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any, Literal
from uuid import uuid4

from membench.adapters.protocol import PRESET_HELP, SUBMITTED, AdapterInfo, Preset, VendorPreset
from membench.adapters.support.chunking import slices, split_turns, timestamp
from membench.adapters.support.polling import wait_until
from membench.adapters.support.vendor_presets import applies_preset
from membench.adapters.vendors.hosted import Hosted
from membench.errors import CallFailed, InputError, Outage
from membench.records import Hit, Query, Session
from membench.settings import Settings

_MESSAGE_CHARACTERS = 4_096
_QUERY_CHARACTERS = 400
_CONTEXT_CHARACTERS = 50_000
_MESSAGES_PER_CALL = 30
_ITEMS_PER_CALL = 350
_ITEMS_PER_BATCH = 50_000
_PAGE = 50
_HITS_PER_ENTITY = 4  # Zep's own LoCoMo harness reads 15 facts and 5 entities.
_SUMMARY_MINUTES = 15  # The least time between two updates of an entity's summary.
_PATIENCE = 0.9  # Of the time allowed for an ingestion, after which the run pauses instead of failing.
_REASONS_SHOWN = 3
_FAILURES = ("partial", "failed", "invalid", "canceled")

_ZepMessage = dict[str, Any]


class Zep(Hosted):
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
            "scope": "facts-first: entities fill the room that facts leave. mixed: three facts to one "
            "entity. facts: facts alone. auto: Zep's own selection.",
            "reranker": "How Zep orders facts and entities. Not used by scope=auto.",
            "graph": "user: a user's graph, fed by threads. standalone: a graph that belongs to no user.",
            "summary_minutes": "Minutes to wait after ingestion. Zep updates a summary at most every 15.",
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
        super().__init__()
        if summary_minutes < 0:
            raise InputError("zep's summary_minutes must be 0 or more.")
        self._standalone, self._summary_minutes = graph == "standalone", summary_minutes
        self._scope, self._reranker = scope, reranker
        self._listed_facts = 0  # A run lists the memories before its first question.

    def _ingest(self, sessions: list[Session]) -> None:
        self._pause_at = time.monotonic() + _PATIENCE * self._context.settings.ingest_timeout_s
        if not (self._reopened and self._state.get(SUBMITTED)):
            self._submit(sessions)
        if batch := self._state.get(SUBMITTED):
            self._await_batch(batch)
        if "graph" not in self._state:
            return
        self._context.models.sleep(self._summary_minutes * 60)
        self._remember(**{SUBMITTED: None})  # Or, once reopened, it would take a further load for this one.
        if self._scope != "facts" and self._summary_minutes < _SUMMARY_MINUTES:
            self._context.warn(
                f"Zep updates an entity's summary at most every {_SUMMARY_MINUTES} minutes, so summaries may "
                f"lack the latest turns. Use summary_minutes={_SUMMARY_MINUTES} to wait, or scope=facts."
            )

    def _submit(self, sessions: list[Session]) -> None:
        self._last_batch: str | None = None
        threads = list(filter(None, map(_messages, sessions)))
        if not threads:
            return
        messages = [message for thread in threads for message in thread]
        if self._standalone:
            episodes = self._fill_standalone_graph(messages)
        else:
            episodes = self._fill_user_graph(sessions, threads)
        turns = {
            episode: message["metadata"]["turn"]
            for episode, message in zip(episodes, messages, strict=True)
            if episode
        }
        session_of = {turn["id"]: session["id"] for session in sessions for turn in session["turns"]}
        self._remember_items(
            ((session_of[turn], episode) for episode, turn in turns.items()),
            turns={**self._state.get("turns", {}), **turns},
            **{SUBMITTED: self._last_batch},
        )

    def _fill_standalone_graph(self, messages: list[_ZepMessage]) -> list[str | None]:
        if not self._has_batch_api():
            raise CallFailed("This Zep has no Batch API, which a standalone graph needs. Use graph=user.")
        if "graph" not in self._state:
            self._remember(graph=self._write(self._client.graph.create, name=self._namespace).uuid_)
        return self._backfill([_episode(self._state["graph"], message) for message in messages])

    def _fill_user_graph(self, sessions: list[Session], threads: list[list[_ZepMessage]]) -> list[str | None]:
        if "user" not in self._state:
            speakers = (
                turn["speaker"] for each in sessions for turn in each["turns"] if turn["role"] == "user"
            )
            user = self._write(
                self._client.user.create, user_id=self._namespace, first_name=next(speakers, None)
            )
            self._remember(user=user.uuid_, graph=user.graph_uuid)
        by_thread = {
            self._write(self._client.thread.create, user_uuid=self._state["user"]).uuid_: messages
            for messages in threads
        }
        items = [
            {"type": "thread_message", "thread_uuid": thread, **message}
            for thread, messages in by_thread.items()
            for message in messages
        ]
        return self._backfill(items) if self._has_batch_api() else self._add_to_threads(by_thread)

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
        edges = self._graph_items(
            partial(self._client.graph.edge.list, self._state["graph"], page_size=_PAGE)
        )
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
        """Facts alone, since an entity can be found while its facts cannot."""
        return [*map(self._fact, self._best(self._client.graph.search_edges, query.text, query.k))]

    def _best(self, search: Callable[..., Any], text: str, count: int) -> list[Any]:
        request = partial(
            search, self._state["graph"], query=text, reranker=self._reranker, page_size=min(count, _PAGE)
        )
        return list(islice(self._graph_items(request), count))

    def _forget(self, items: list[str]) -> None:
        """The items are episodes. Zep leaves their words in the summaries of entities that remain."""
        delete = partial(self._client.graph.episode.delete, self._state["graph"])
        for deletion in [self._unless_absent(partial(delete, episode)) for episode in items]:
            self._await_deletion(deletion)

    def _delete(self) -> None:
        client = self._client
        if self._state.get("drafting"):  # A batch that was never submitted belongs to no user.
            for draft in list(self._items(partial(client.batch.list, status="draft"))):
                if draft.uuid_ and (draft.metadata or {}).get("membench") == self._namespace:
                    self._unless_absent(partial(client.batch.delete, draft.uuid_))
        resource, uuid = (
            (client.graph, self._graph_uuid()) if self._standalone else (client.user, self._user_uuid())
        )
        if uuid:
            self._await_deletion(self._unless_absent(lambda: resource.delete(uuid)))

    def _await_deletion(self, deletion: Any) -> None:
        if deletion and deletion.task:
            self._await_task(deletion.task.uuid_, "Zep's deletion", brief=True)

    def _user_uuid(self) -> Any:
        """Looked up by name if a crash left it unrecorded."""
        if "user" in self._state:
            return self._state["user"]
        user = self._unless_absent(lambda: self._client.user.lookup(user_id=self._namespace))
        return user and user.uuid_

    def _graph_uuid(self) -> Any:
        if "graph" in self._state:
            return self._state["graph"]
        similar = self._items(partial(self._client.graph.list, search=self._namespace))
        return next((graph.uuid_ for graph in similar if graph.name == self._namespace), None)

    def _connect(self, url: str, key: str | None, settings: Settings) -> None:
        import httpx
        import zep_cloud.client

        self._client = zep_cloud.client.Zep(
            api_key=key,
            base_url=url if url.endswith("/api/v4") else f"{url}/api/v4",
            timeout=settings.timeout_s,
            max_retries=0,
            httpx_client=self._closing.enter_context(httpx.Client(timeout=settings.timeout_s)),
        )

    def _probe(self) -> None:
        self._call(self._client.project.get)

    def _write(self, method: Callable[..., Any], *arguments: Any, **fields: Any) -> Any:
        """Every attempt carries the same idempotency key, which makes it safe to repeat."""
        return self._call(partial(method, *arguments, idempotency_key=str(uuid4()), **fields))

    def _has_batch_api(self) -> bool:
        return self._unless_absent(lambda: self._client.batch.list(page_size=1)) is not None

    def _backfill(self, items: list[_ZepMessage]) -> list[str | None]:
        """The episode of each item, once all are submitted. The last batch is still to be awaited."""
        api, episodes = self._client.batch, []
        for part in slices(items, _ITEMS_PER_BATCH):
            if self._last_batch:
                self._await_batch(self._last_batch)
            self._remember(drafting=True)
            batch = self._write(api.create, metadata={"membench": self._namespace}).uuid_
            for sent in slices(part, _ITEMS_PER_CALL):
                episodes += [
                    item.episode_uuid
                    for item in _all(self._write(api.add_items, batch, items=sent).items, sent)
                ]
            self._write(api.process, batch)
            self._remember(drafting=False)
            self._last_batch = batch
        return episodes

    def _await_batch(self, batch: str) -> None:
        """Zep bills a batch when it starts and may take seven days, so giving up would waste the money."""

        def succeeded() -> bool:
            if self._succeeded(self._client.batch.get, batch, "Zep's ingestion", self._failed_items):
                return True
            if self._state.get(SUBMITTED) == batch and time.monotonic() > self._pause_at:
                raise Outage(
                    "Zep is still ingesting, which can take it seven days. A resume waits for the same "
                    "batch, without paying again. Raise MEMBENCH_INGEST_TIMEOUT to wait longer each time."
                )
            return False

        wait_until(succeeded, self._context, "Zep's ingestion")

    def _failed_items(self, batch: str) -> str:
        """Why a batch fell short, which only its items say."""
        try:
            items = list(self._items(partial(self._client.batch.list_items, batch, page_size=_PAGE)))
        except CallFailed as error:
            return f"Its items could not be listed. {error}"
        reasons = Counter(_reason(item) for item in items if item.status != "succeeded")
        shown = "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common(_REASONS_SHOWN))
        billed = " Zep bills the others." if reasons.total() < len(items) else ""
        return (
            f"{reasons.total()} of {len(items)} messages were not ingested: {shown}.{billed}"
            if reasons
            else ""
        )

    def _add_to_threads(self, by_thread: dict[str, list[_ZepMessage]]) -> list[str | None]:
        """The episode of each message, once the graph holds them all. For a Zep that has no Batch API."""
        episodes, tasks = [], []
        for thread, messages in by_thread.items():
            for sent in slices(messages, _MESSAGES_PER_CALL):
                reply = self._write(self._client.thread.add_messages, thread, messages=sent)
                episodes += [message.uuid_ for message in _all(reply.messages, sent)]
                tasks.append(reply.task.uuid_)
        for task in tasks:
            self._await_task(task, "Zep's ingestion")
        return episodes

    def _await_task(self, task: Any, what: str, *, brief: bool = False) -> None:
        done = partial(self._succeeded, self._client.task.get, task, what)
        wait_until(done, self._context, what, brief=brief)

    def _succeeded(
        self, get: Callable[[str], Any], uuid: str, what: str, explain: Callable[[str], str] | None = None
    ) -> bool:
        work = self._call(lambda: get(uuid))
        if work.status in _FAILURES:
            reason = getattr(getattr(work, "error", None), "message", None)
            parts = (f"{what} {uuid} ended as {work.status}.", reason, explain and explain(uuid))
            raise CallFailed(" ".join(filter(None, parts)))
        return bool(work.status == "succeeded")

    def _items(self, first_page: Callable[[], Any]) -> Iterator[Any]:
        yield from self._from_page(self._call(first_page))

    def _graph_items(self, first_page: Callable[[], Any]) -> Iterator[Any]:
        yield from self._from_page(self._read(first_page))

    def _from_page(self, page: Any) -> Iterator[Any]:
        """Iterating the SDK's pager would fetch later pages outside the retrier."""
        while page and page.items:
            yield from page.items
            page = self._call(page.get_next) if page.has_next else None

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


def _messages(session: Session) -> list[_ZepMessage]:
    dated = {"reference_time": timestamp(session["date"])} if session["date"] else {}
    return [
        {
            "role": turn["role"],
            "name": turn["speaker"],
            "content": turn["text"],
            "metadata": {"turn": turn["id"]},
            **dated,
        }
        for turn in split_turns(session["turns"], _MESSAGE_CHARACTERS)
    ]


def _episode(graph: str, message: _ZepMessage) -> _ZepMessage:
    """A standalone graph has no threads, so the speaker goes in the text."""
    kept = {name: value for name, value in message.items() if name in ("metadata", "reference_time")}
    text = f"{message['name']} ({message['role']}): {message['content']}"
    return {"type": "graph_episode", "graph_uuid": graph, "data_type": "message", "data": text, **kept}


def _reason(item: Any) -> str:
    """The SDK's item has no field for the error, and keeps it as plain JSON where Zep sends one."""
    error = getattr(item, "error", None)
    return str((error.get("message") if isinstance(error, dict) else error) or item.status)


def _all(accepted: list[Any] | None, sent: Sized) -> list[Any]:
    if not accepted or len(accepted) != len(sent):
        raise CallFailed(f"Zep accepted {len(accepted or ())} of {len(sent)} messages.")
    return accepted


def _summary(item: Any) -> Hit:
    """It names no source: a main character's summary would earn recall for the whole history."""
    return Hit(": ".join(filter(None, (getattr(item, "name", None), item.summary))), score=item.score)
