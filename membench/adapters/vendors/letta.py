"""Adapts Letta, hosted or self-hosted: archival memory, searched directly or by the agent itself."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import AdapterInfo
from membench.adapters.support.chunking import slices, split_turns, timestamp, turn_text
from membench.adapters.vendors.hosted import Hosted
from membench.errors import CallFailed, InputError, KeyRejected
from membench.records import Hit, Query, Session
from membench.settings import Settings

_PASSAGE_CHARACTERS = 2_600  # Within the limit of 8,192 tokens even at three tokens a character.
_PASSAGES_PER_CALL = 32
_PAGE = 100
_HOSTED_AGENTS_PER_MINUTE = 20
_UNDATED = "undated"  # Letta stamps such passages with today, which must not reach the reader.
_PERSONA = (
    "I answer questions about past conversations, which are kept in my archival memory. "
    "I search it, more than once if need be, and then reply with a short answer. "
    "If it does not hold the answer, I say so."
)


class Letta(Hosted):
    name = "letta"
    default_url = "https://api.letta.com"
    self_hostable = True
    traits = replace(Hosted.traits, labels=("V1 archival memory",))
    info = AdapterInfo(
        title="Letta",
        summary="The archival memory of Letta's deprecated V1 API, searched directly or by its agent.",
        keys=("LETTA_API_KEY", "LETTA_BASE_URL"),
        sdk="letta-client",
        option_help={
            "mode": "Who answers: with search, the shared reader gets Letta's hits, and with agent, Letta "
            "searches and answers by itself.",
            "model": "The Letta agent's model, as a Letta handle or a plain name. By default it is the "
            "run's answer model.",
            "embedding": "The embedding model, as a Letta handle.",
            "max_steps": "The most steps that the agent may take on one question.",
            "agents_per_minute": "The largest number of agents to create in a minute. By default it is 20 "
            "on Letta's service, and unlimited on your own server.",
        },
    )

    def __init__(
        self,
        mode: Literal["search", "agent"] = "search",
        model: str | None = None,
        embedding: str = "openai/text-embedding-3-small",
        max_steps: int = 10,
        agents_per_minute: float | None = None,
    ) -> None:
        super().__init__()
        require_at_least(self.name, 2, max_steps=max_steps)  # One to search, and one to answer.
        if agents_per_minute is not None and agents_per_minute <= 0:
            raise InputError("The option agents_per_minute of the adapter letta must be more than 0.")
        self._agents_per_minute = agents_per_minute
        self._model, self._embedding, self._max_steps = model, embedding, max_steps
        if mode == "agent":  # An agent has one message buffer, so it takes one question at a time.
            self.traits = replace(self.traits, answers_itself=True, thread_safe=False)

    def _ingest(self, sessions: list[Session]) -> None:
        turns = [(one, turn) for one in sessions for turn in split_turns(one["turns"], _PASSAGE_CHARACTERS)]
        passages: list[Any] = [
            {
                "text": turn_text(turn),
                "created_at": timestamp(session["date"]),
                "tags": self._tags(turn["id"], session["date"]),
            }
            for session, turn in turns
        ]
        ids: list[Any] = []
        for batch in slices(passages, _PASSAGES_PER_CALL):
            add = partial(self._client.archives.passages.create_many, self._state["archive"], passages=batch)
            if len(stored := self._call(add, idempotent=False)) < len(batch):
                raise CallFailed(f"Letta stored {len(stored)} of {len(batch)} passages.")
            ids += [passage.id for passage in stored]
        self._remember_items(zip((session["id"] for session, _ in turns), ids, strict=False))

    def search(self, query: Query) -> list[Hit]:
        found = self._read(
            lambda: self._client.agents.passages.search(self._state["agent"], query=query.text, top_k=query.k)
        )
        if found is None:
            return self._search_archive(query)
        return [_hit(result.content, result.tags, result.timestamp) for result in found.results]

    def answer_query(self, query: Query) -> str:
        agent, messages = self._state["agent"], self._client.agents.messages
        # The buffer clears itself only after a reply, so a failed question would reach the next one.
        if self._read(lambda: [messages.reset(agent, add_default_initial_messages=False)]) is None:
            return "\n".join(hit.text for hit in self._search_archive(query))
        text = f"Today is {query.asked_at}.\n{query.text}" if query.asked_at else query.text
        reply = self._call(
            lambda: messages.create(agent, input=text, max_steps=self._max_steps), idempotent=False
        )
        said = [message.content for message in reply.messages if message.message_type == "assistant_message"]
        if (reason := reply.stop_reason.stop_reason) == "insufficient_credits":
            raise KeyRejected("The credits at Letta are spent. Add some, and resume.")
        if reason != "end_turn" or not said:
            raise CallFailed(f"The Letta agent stopped without an answer ({reason}).")
        return said[-1] if isinstance(said[-1], str) else "".join(part.text for part in said[-1])

    def list_memories(self) -> list[Hit]:
        list_page = partial(self._client.agents.passages.list, self._state["agent"], limit=_PAGE)
        passages: dict[str, Any] = {}
        page = self._read(list_page) or []
        while fresh := {passage.id: passage for passage in page if passage.id and passage.id not in passages}:
            passages |= fresh
            page = self._call(partial(list_page, after=next(reversed(fresh))))
        return [
            _hit(passage.text, passage.tags, passage.created_at and passage.created_at.isoformat())
            for passage in passages.values()
        ]

    def _search_archive(self, query: Query) -> list[Hit]:
        """Search the archive directly.

        It outlives its agent, so a missing agent does not show that it is gone.
        """
        request = partial(
            self._client.passages.search,
            archive_id=self._state["archive"],
            query=query.text,
            limit=min(query.k, _PAGE),
        )
        return [Hit(result.passage.text) for result in self._read(request) or ()]

    def _forget(self, items: list[str]) -> None:
        for passage in items:
            self._unless_absent(
                partial(self._client.archives.passages.delete, passage, archive_id=self._state["archive"])
            )

    def _delete(self) -> None:
        # Deleting an agent leaves its archive. Names find what a crash left unrecorded.
        kinds: dict[str, Any] = {"agent": self._client.agents, "archive": self._client.archives}
        for kind, resource in kinds.items():
            named = self._call(partial(resource.list, name=self._namespace)).items
            ids = {item.id for item in named if item.name == self._namespace} | {self._state.get(kind)}
            for found in filter(None, ids):
                self._unless_absent(partial(resource.delete, found))

    def _connect(self, url: str, key: str | None, settings: Settings) -> None:
        import letta_client

        client = letta_client.Letta(api_key=key, base_url=url, timeout=settings.timeout_s, max_retries=0)
        client.api_key = key  # Given none, the SDK takes LETTA_API_KEY, which may be another server's.
        self._client = self._closing.enter_context(client)
        if url == self.default_url:
            self._agents_per_minute = self._agents_per_minute or _HOSTED_AGENTS_PER_MINUTE

    def _probe(self) -> None:
        self._call(lambda: self._client.archives.list(limit=1))
        self._model_handle()
        handles = [model.handle for model in self._call(self._client.models.embeddings.list) if model.handle]
        if self._embedding not in handles:
            raise _not_offered("embedding", self._embedding, handles)

    def _create(self) -> None:
        client, model = self._client, self._model_handle()
        archive = self._call(
            lambda: client.archives.create(name=self._namespace, embedding=self._embedding), idempotent=False
        )
        self._remember(archive=archive.id)
        agent = self._models.retrier("letta-agents", requests_per_minute=self._agents_per_minute).call(
            lambda: client.agents.create(
                name=self._namespace,
                model=model,
                embedding=self._embedding,
                memory_blocks=[{"label": "persona", "value": _PERSONA, "read_only": True}],
                # The base tools edit memory and search past messages: both would carry questions over.
                include_base_tools=False,
                tools=["archival_memory_search"],
                message_buffer_autoclear=True,
            ),
            idempotent=False,
        )
        self._remember(agent=agent.id)
        self._call(lambda: client.agents.archives.attach(archive.id, agent_id=agent.id))

    def _model_handle(self) -> str:
        """Find the server's handle for the model, which may be `openai/NAME` or `openai-proxy/NAME`, say."""
        handles = [model.handle for model in self._call(self._client.models.list) if model.handle]
        wanted = self._model or self._models.default_model
        if wanted in handles:
            return wanted
        if named := [handle for handle in handles if handle.partition("/")[2] == wanted]:
            return named[0]
        if handles and not self._model and not self.traits.answers_itself:
            return handles[0]  # An agent must have a model, though searching never calls it.
        raise _not_offered("model", wanted, handles)

    def _tags(self, turn_id: str, date: str | None) -> list[str]:
        # Letta lists every tag in the agent's prompt, where turn ids would only be noise.
        return ([] if self.traits.answers_itself else [turn_id]) + ([] if date else [_UNDATED])


def _hit(text: str, tags: Sequence[str] | None, date: str | None) -> Hit:
    tags = tags or ()
    return Hit(text, [tag for tag in tags if tag != _UNDATED], date=None if _UNDATED in tags else date)


def _not_offered(option: str, wanted: str | None, handles: list[str]) -> InputError:
    problem = f"Letta offers no {option} {wanted!r}" if wanted else f"Letta needs a {option}"
    return InputError(
        f"{problem}. Set letta:{option}= to one it offers: {', '.join(handles[:20]) or 'none'}."
    )
