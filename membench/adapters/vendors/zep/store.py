"""Stores a history in Zep Cloud, through the Batch API where there is one, and deletes it again."""

import time
from collections import Counter
from collections.abc import Sized
from functools import partial
from typing import Any

from membench.adapters.protocol import SUBMITTED
from membench.adapters.support.chunking import slices, split_turns, timestamp
from membench.adapters.support.polling import wait_until
from membench.adapters.vendors.zep.connection import PAGE, ZepConnection
from membench.errors import CallFailed, Outage
from membench.records import Session

_MESSAGE_CHARACTERS = 4_096
_MESSAGES_PER_CALL = 30
_ITEMS_PER_CALL = 350
_ITEMS_PER_BATCH = 50_000
_PATIENCE = 0.9  # Of the time allowed for an ingestion, after which the run pauses instead of failing.
_REASONS_SHOWN = 3
_ZepMessage = dict[str, Any]


class ZepStore(ZepConnection):
    """Fills and deletes one graph: a user's, or with `standalone` one that belongs to no user."""

    def __init__(self, *, standalone: bool) -> None:
        super().__init__()
        self._standalone = standalone

    def _ingest(self, sessions: list[Session]) -> None:
        self._pause_at = time.monotonic() + _PATIENCE * self._context.settings.ingest_timeout_s
        if not (self._reopened and self._state.get(SUBMITTED)):
            self._submit(sessions)
        if batch := self._state.get(SUBMITTED):
            self._await_batch(batch)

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

    def _has_batch_api(self) -> bool:
        return self._unless_absent(lambda: self._client.batch.list(page_size=1)) is not None

    def _backfill(self, items: list[_ZepMessage]) -> list[str | None]:
        """Submit the items in batches, and return each one's episode id. The caller awaits the last batch."""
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
        """Wait for a batch, and pause the run instead of failing if it is slow.

        Zep charges for a batch when it starts and may take seven days, so giving up would waste the money.
        """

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
        """Say why a batch was not wholly ingested, which only its items tell."""
        try:
            items = list(self._items(partial(self._client.batch.list_items, batch, page_size=PAGE)))
        except CallFailed as error:
            return f"Its items could not be listed. {error}"
        reasons = Counter(_reason(item) for item in items if item.status != "succeeded")
        shown = "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common(_REASONS_SHOWN))
        charged = " Zep bills the others." if reasons.total() < len(items) else ""
        return (
            f"{reasons.total()} of {len(items)} messages were not ingested: {shown}.{charged}"
            if reasons
            else ""
        )

    def _add_to_threads(self, by_thread: dict[str, list[_ZepMessage]]) -> list[str | None]:
        """Add messages without the Batch API, and return their episode ids once the graph holds them."""
        episodes, tasks = [], []
        for thread, messages in by_thread.items():
            for sent in slices(messages, _MESSAGES_PER_CALL):
                reply = self._write(self._client.thread.add_messages, thread, messages=sent)
                episodes += [message.uuid_ for message in _all(reply.messages, sent)]
                tasks.append(reply.task.uuid_)
        for task in tasks:
            self._await_task(task, "Zep's ingestion")
        return episodes

    def _forget(self, items: list[str]) -> None:
        """Delete these episodes. Zep leaves their words in the summaries of entities that remain."""
        delete = partial(self._client.graph.episode.delete, self._state["graph"])
        for deletion in [self._unless_absent(partial(delete, episode)) for episode in items]:
            self._await_deletion(deletion)

    def _delete(self) -> None:
        client = self._client
        if self._state.get(
            "drafting"
        ):  # Zep calls a batch that was never submitted a draft. No user owns it.
            for batch in list(self._items(partial(client.batch.list, status="draft"))):
                if batch.uuid_ and (batch.metadata or {}).get("membench") == self._namespace:
                    self._unless_absent(partial(client.batch.delete, batch.uuid_))
        resource, uuid = (
            (client.graph, self._graph_uuid()) if self._standalone else (client.user, self._user_uuid())
        )
        if uuid:
            self._await_deletion(self._unless_absent(lambda: resource.delete(uuid)))

    def _await_deletion(self, deletion: Any) -> None:
        if deletion and deletion.task:
            self._await_task(deletion.task.uuid_, "Zep's deletion", brief=True)

    def _user_uuid(self) -> Any:
        """Return the user's id at Zep. If a crash left it unrecorded, it is looked up by name."""
        if "user" in self._state:
            return self._state["user"]
        user = self._unless_absent(lambda: self._client.user.lookup(user_id=self._namespace))
        return user and user.uuid_

    def _graph_uuid(self) -> Any:
        if "graph" in self._state:
            return self._state["graph"]
        similar = self._items(partial(self._client.graph.list, search=self._namespace))
        return next((graph.uuid_ for graph in similar if graph.name == self._namespace), None)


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
    """Turn a message into an episode of a standalone graph, which has no field for the speaker."""
    kept = {name: value for name, value in message.items() if name in ("metadata", "reference_time")}
    text = f"{message['name']} ({message['role']}): {message['content']}"
    return {"type": "graph_episode", "graph_uuid": graph, "data_type": "message", "data": text, **kept}


def _reason(item: Any) -> str:
    """Return why a batch's item failed. The SDK has no field for the error, and keeps it as plain JSON."""
    error = getattr(item, "error", None)
    return str((error.get("message") if isinstance(error, dict) else error) or item.status)


def _all(accepted: list[Any] | None, sent: Sized) -> list[Any]:
    """Return the items that Zep accepted. Raises CallFailed unless they are all that were sent."""
    if not accepted or len(accepted) != len(sent):
        raise CallFailed(f"Zep accepted {len(accepted or ())} of {len(sent)} messages.")
    return accepted
