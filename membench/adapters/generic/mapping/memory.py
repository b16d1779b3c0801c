"""Turns the adapter protocol into a config's steps. A subclass says how one step is carried out."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic
from urllib.parse import quote

from membench.adapters.generic.mapping import process
from membench.adapters.generic.mapping.added_items import AddedItems
from membench.adapters.generic.mapping.config import OF_AN_ITEM, Config, Step
from membench.adapters.generic.mapping.placeholders import Values, as_text, fill, placeholders
from membench.adapters.generic.mapping.replies import ServiceReply
from membench.adapters.generic.mapping.variables import read_variables
from membench.adapters.protocol import Context, Traits
from membench.adapters.support.chunking import dated_text, turn_text
from membench.adapters.support.polling import wait_until_searchable
from membench.adapters.support.provenance import Provenance
from membench.adapters.support.saved_sessions import SESSIONS_FILE, SavedSessions
from membench.errors import CallFailed, InputError
from membench.records import Hit, Query, Session
from membench.redaction import Scrubber, embedded_secrets, is_secret
from membench.settings import Settings

_WORD = re.compile(r"\w+")
WORD_BY_WORD = "searched word by word, ranked by membench"


class MappedMemory(SavedSessions, ABC, Generic[Step]):
    def __init__(self, config: Config[Step], config_dir: Path) -> None:
        super().__init__()
        self.name = config.name
        self._config, self._config_dir = config, config_dir
        self._word_by_word = "word" in placeholders(config.search)
        self.traits = Traits(
            answers_itself=config.search is None,
            reopenable=True,
            remote=config.delete is not None,
            adapter_files=(SESSIONS_FILE,),
            unmetered=True,
            labels=(WORD_BY_WORD,) if self._word_by_word else (),
        )
        self._used = placeholders(config)
        self._provenance = Provenance()
        self._turn_ids: set[str] = set()
        self._session_ids: set[str] = set()
        self._started = False
        # An audit must be able to tell that a hook is not mapped.
        if config.forget:
            self.forget = self._forget
        if config.delete:
            self.delete = self._delete

    @abstractmethod
    def _call(self, name: str, step: Step, values: Values) -> ServiceReply:
        """Carry out the step called `name`. Raises CallFailed."""

    def _connect(self, context: Context) -> None:
        """Prepare for the first step."""

    def _disconnect(self) -> None:
        """Undo `_connect`, which may have failed or never run."""

    def missing(self, settings: Settings) -> str | None:
        needed = self._used.intersection(self._config.inherit_env)
        unset = sorted(needed - read_variables(needed, settings).keys())
        return f"Set {' and '.join(unset)}, in the environment or in .env." if unset else None

    def open(self, context: Context) -> None:
        self._context = context
        self._bind(context.settings, context.namespace, context.workspace, context.shared_workspace)
        self._added = AddedItems(context.workspace / "added.jsonl")
        self._connect(context)
        super().open(context)
        self._started = True
        for step in () if context.reopened else self._config.setup:
            self._run("setup", step)

    def load_sessions(self, sessions: list[Session]) -> None:
        self._add([session for session in sessions if session["turns"]])
        super().load_sessions(sessions)

    def search(self, query: Query) -> list[Hit]:
        found = self._search_each_word(query) if self._word_by_word else self._search(query)
        traced = self._provenance.trace((hit.text, hit.date) for hit in found)
        return [
            replace(hit, source_ids=self._sources(hit.source_ids, quoted))
            for hit, quoted in zip(found, traced, strict=True)
        ]

    def answer_query(self, query: Query) -> str:
        assert self._config.answer
        reply = self._run("answer", self._config.answer, **_of_question(query))
        return reply.answer(self._config.results.answer, self.name)

    def close(self) -> None:
        try:
            if self._started and self._config.close:
                self._run("close", self._config.close)
        except CallFailed as error:
            self._context.warn(f"The close step failed: {error}")
        finally:
            self._started = False
            self._disconnect()

    def _bind(self, settings: Settings, namespace: str, workspace: Path, shared: Path | None = None) -> None:
        """Create the tool's folders, and set the values of the placeholders that every step may use."""
        if lacking := MappedMemory.missing(self, settings):
            raise InputError(lacking)
        self._timeout_s = self._config.timeout or settings.timeout_s
        self._folder = workspace / "tool"
        self._store = shared / "tool" if shared and "store" in self._used else self._folder
        for folder in (self._folder, self._store):
            folder.mkdir(parents=True, exist_ok=True)
        self._variables = read_variables(self._config.inherit_env, settings)
        self._scrub = Scrubber(_secrets(self._variables))
        self._values = self._variables | {
            "config_dir": str(self._config_dir),
            "folder": str(self._folder),
            "store": str(self._store),
            "namespace": namespace,
        }

    def _environment(self, templates: Mapping[str, str]) -> dict[str, str]:
        """Return a program's environment: the basics, the inherited variables and the config's `env`."""
        own = {name: fill(template, self._values) for name, template in templates.items()}
        return process.environment() | self._variables | own

    def _run(self, name: str, step: Step, /, **values: Any) -> ServiceReply:
        """Carry out a step, and mask the config's secrets in its reply or error.

        The run does not know them.
        """
        try:
            reply = self._call(name, step, self._values | values)
        except CallFailed as error:
            error.args = (self._scrub(str(error)),)
            raise
        return reply.masked(self._scrub.content)

    def _add(self, sessions: list[Session]) -> None:
        for session in sessions:
            for values in _items(session, self._config.unit):
                self._context.models.sleep(0)  # Stops here if the run is cancelled.
                item = {"id": values["id"], "session": values["session"]}
                self._added.add(item)  # First, since an add that fails may have taken effect.
                reply = self._run("add", self._config.add, **values)
                if (path := self._config.results.memory_id) is not None:
                    for memory_id in reply.memory_ids(path, self.name):
                        self._added.add(item | {"memory_id": memory_id})

    def _search(self, query: Query, **values: str) -> list[Hit]:
        assert self._config.search
        reply = self._run("search", self._config.search, **_of_question(query), **values)
        return reply.hits(self._config.results, self.name)

    def _search_each_word(self, query: Query) -> list[Hit]:
        """Search for each word alone, for a system that only matches substrings.

        A word that finds n hits adds 1/n to the score of each.
        """
        scores: dict[Hit, float] = defaultdict(float)
        for word in dict.fromkeys(_WORD.findall(query.text.lower())):
            found = dict.fromkeys(replace(hit, score=None) for hit in self._search(query, word=word))
            for hit in found:
                scores[hit] += 1 / len(found)
        best = sorted(scores, key=lambda hit: -scores[hit])[: query.k]
        return [replace(hit, score=scores[hit]) for hit in best]

    def _forget(self, session_ids: Sequence[str]) -> None:
        self._remove("forget", self._config.forget, set(session_ids))

    def _delete(self) -> None:
        self._remove("delete", self._config.delete, None)

    def _remove(self, name: str, step: Step | None, sessions: Collection[str] | None) -> None:
        """Run a removal step for each session, item or memory that it names, or once if it names none."""
        assert step
        if not self._started:  # Opening failed before anything was sent.
            if self._context.reopened:
                raise CallFailed(f"{self.name} could not be opened, so nothing was deleted.")
            return
        keys = placeholders(step).intersection(OF_AN_ITEM)
        for named in self._added.named_by(keys, sessions) if keys else [{}]:
            self._run(name, step, **named)
            self._added.remove(named)

    def _remember(self, sessions: list[Session]) -> None:
        for session in sessions:
            self._session_ids.add(session["id"])
            for turn in session["turns"]:
                self._turn_ids.add(turn["id"])
                self._provenance.add(turn["id"], turn_text(turn), session["date"])

    def _sources(self, given: Sequence[str], quoted: tuple[str, ...]) -> tuple[str, ...]:
        """Return a hit's most exact sources: the turns it names, else those it quotes, else its session."""
        named = dict.fromkeys(item for one in given for item in self._added.behind(one) or [one])
        turns = tuple(one for one in named if one in self._turn_ids)
        return turns or quoted or tuple(one for one in named if one in self._session_ids)


class MappedServer(MappedMemory[Step]):
    """A mapped system that is a server, and so may index in the background or ignore k."""

    def load_sessions(self, sessions: list[Session]) -> None:
        super().load_sessions(sessions)
        if self._config.search:
            wait_until_searchable(self.search, sessions, self._context)

    def _search(self, query: Query, **values: str) -> list[Hit]:
        found = super()._search(query, **values)
        return found if placeholders(self._config.search) & {"k", "word"} else found[: query.k]


def _items(session: Session, unit: str) -> Iterator[dict[str, Any]]:
    """Yield the placeholders' values for each `add`: one for each turn, or one for the whole session."""
    turns = session["turns"]
    groups = {session["id"]: turns} if unit == "session" else {turn["id"]: [turn] for turn in turns}
    for item, group in groups.items():
        lines = [dated_text(session, turn) for turn in group]
        yield {
            "id": item,
            "session": session["id"],
            "date": session["date"],
            "text": "\n".join(lines),
            "messages": [
                {"role": turn["role"], "content": as_text(line)}
                for turn, line in zip(group, lines, strict=True)
            ],
        }


def _of_question(query: Query) -> dict[str, Any]:
    return {"query": query.text, "k": query.k, "date": query.asked_at}


def _secrets(variables: dict[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        yield from embedded_secrets(value)
        if is_secret(name):
            yield from (value, quote(value, safe=""))
