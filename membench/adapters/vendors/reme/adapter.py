"""Adapts ReMe, whose agent writes notes into a workspace of files and consolidates them every night."""

import json
import re
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Literal

from membench.adapters.loading.options import require_at_least
from membench.adapters.protocol import AdapterInfo, CallEstimate, Context, Traits
from membench.adapters.support.chunking import batches, encodable
from membench.adapters.support.embeddings import EMBEDDING_HELP, EmbeddingChoice
from membench.adapters.support.event_loop import wait_for
from membench.adapters.support.own_models import (
    MODEL_HELP,
    ChatChoice,
    ModelUser,
    sdk_calls,
    swallowed_failures,
)
from membench.adapters.vendors.reme.estimate import chat_calls, embedded_tokens
from membench.errors import CallFailed, InputError
from membench.files import replacing
from membench.records import Hit, Query, Session, Turn
from membench.settings import Settings, silence_telemetry

_CALL_TURNS, _CALL_TOKENS = 1000, 30_000  # A longer session is sent in parts.
_SESSION_OF_NOTE = re.compile(r"^session_id: *['\"]?(.*?)['\"]?$", re.MULTILINE)
_LINK_TO_NOTE = re.compile(r"\[\[(daily/[\d-]+/[^\]|#/\\]+\.md)")
_AGENT_JOBS = ("auto_memory", "auto_dream")
_AGENT_LOGS = "mem_session"  # Never searched, but they quote the sessions, and do not name them.
_MEMORY_FOLDERS = ("session", "daily", "digest", _AGENT_LOGS)


class ReMe(ModelUser):
    name = "reme"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        title="ReMe",
        summary="An agent keeps notes in files and consolidates them nightly. Its model must call tools.",
        keys=("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        sdk="reme-ai",
        extra="reme",
        option_help={
            "model": MODEL_HELP,
            **EMBEDDING_HELP,
            "embeddings": EMBEDDING_HELP["embeddings"] + " With off, only keyword search is used.",
            "consolidation_hour": "The hour of the day, from 0 to 23, at which ReMe consolidates its notes,"
            " going by the sessions' dates. With none, it never does.",
            "max_tokens": "The longest reply that ReMe's model may write, in tokens.",
        },
    )
    # A workspace has no notion of users, and a search ranks at most 200 candidates of each kind.
    traits = Traits(reopenable=True, shares_store=False, most_hits=200)

    def __init__(
        self,
        model: str | None = None,
        embeddings: Literal["local", "endpoint", "off"] = "endpoint",
        embedding_model: str | None = None,
        consolidation_hour: int | None = 23,
        max_tokens: int = 8192,
    ) -> None:
        require_at_least(self.name, 1, max_tokens=max_tokens)
        if consolidation_hour not in (None, *range(24)):
            raise InputError(
                "The option consolidation_hour of the adapter reme must be from 0 to 23, or none."
            )
        self._chat: ChatChoice = ChatChoice(self.name, model)
        self._embedding = None if embeddings == "off" else EmbeddingChoice(embeddings, embedding_model)
        self._hour, self._max_tokens = consolidation_hour, max_tokens
        self._application: Any = None

    def estimate(self, sessions: list[Session], default_model: str | None) -> list[CallEstimate] | None:
        if not (model := self._chat.name or default_model):
            return None
        parts = [part for session in sessions for part in _parts(session)]
        dates = [session["date"] for session in sessions if session["date"]]
        nights = sum(night_between(*pair, self._hour) is not None for pair in pairwise(dates))
        embedded = self._embedding.estimate(nights + 1, embedded_tokens(parts)) if self._embedding else []
        return [chat_calls(model, parts, nights), *embedded]

    def _import_sdk(self, settings: Settings) -> None:
        silence_telemetry()
        import_module("membench.adapters.vendors.reme.sdk")

    def open(self, context: Context) -> None:
        self._import_sdk(context.settings)
        from membench.adapters.vendors.reme import sdk as reme_sdk

        self._context, self._folder = context, context.workspace / "reme"
        self._dates_file = context.workspace / "dates.json"
        saved = self._dates_file.read_bytes() if self._dates_file.exists() else b"{}"
        self._dates: dict[str, str | None] = json.loads(saved)  # By session, in the order they came.
        self._ids = _NumberedIds(context.workspace / "ids.json")
        model, self._vectors = self._chat.model(context.models), None
        if self._embedding:
            self._vectors = reme_sdk.Embedding(self._embedding.open(context), self._embedding.size(context))
        self._application = wait_for(reme_sdk.start(context, model, self._max_tokens, self._vectors))

    def load_sessions(self, sessions: list[Session]) -> None:
        notes: list[bool] = []
        nights: list[Any] = []
        with swallowed_failures(self._context, "ReMe"):
            for session in map(self._ids.numbered, sessions):
                if night := self._night_before(session):
                    self._job("index_update")
                    nights.append(self._job("auto_dream", may_fail=True, date=night))
                self._dates[session["id"]] = session["date"]
                notes += [self._add(session, part, number) for number, part in enumerate(_parts(session))]
        self._commit()
        if not all(notes):
            self._context.warn(
                f"ReMe's model wrote no note for {notes.count(False)} of {len(notes)} sessions, so only "
                "their raw dialogue is searched. It must be a model that calls tools."
            )
        if failed := [night for night in nights if not night.success]:
            first = str(failed[0].answer)[:200]
            self._context.warn(f"{len(failed)} of ReMe's {len(nights)} consolidations failed. First: {first}")

    def search(self, query: Query) -> list[Hit]:
        if not query.text.strip():
            return []
        found = self._job("search", query=encodable(query.text), limit=query.k).metadata["results"]
        return [self._hit(chunk["path"], chunk["text"], chunk["scores"].get("score")) for chunk in found]

    def list_memories(self) -> list[Hit]:
        chunks = self._application.context.components["file_store"]["default"].file_chunks.values()
        in_order = sorted(chunks, key=lambda chunk: (chunk.path, chunk.start_line))
        return [self._hit(chunk.path, chunk.text) for chunk in in_order]

    def forget(self, session_ids: Collection[str]) -> None:
        """Delete these sessions' files.

        ReMe deletes only whole files, so a digest that also uses others stays.
        """
        unwanted = set(map(self._ids.number_of, session_ids))
        dialogues = [path for path in self._paths("session/**/*.jsonl") if Path(path).stem in unwanted]
        notes, digests = (
            [
                path
                for path in self._paths(pattern)
                if (of := self._sessions_behind(path)) and unwanted.issuperset(of)
            ]
            for pattern in ("daily/*/*.md", "digest/**/*.md")
        )
        for path in (*dialogues, *digests, *notes, *self._paths(_AGENT_LOGS)):
            self._job("delete", path=path)
        for day in {Path(note).parent.name for note in notes}:  # A day's index quotes its notes.
            self._job("daily_reindex", date=day)
        self._dates = {session: date for session, date in self._dates.items() if session not in unwanted}
        self._commit()

    def delete(self) -> None:
        if self._application:
            for folder in _MEMORY_FOLDERS:
                if (self._folder / folder).exists():
                    self._job("delete", path=folder)
            self._dates = {}
            self._commit()

    def close(self) -> None:
        if self._application:
            from membench.adapters.vendors.reme import sdk as reme_sdk

            wait_for(reme_sdk.stop(self._application))
            self._application = None

    def _commit(self) -> None:
        self._job("index_update")
        self._ids.save()
        with replacing(self._dates_file) as file:
            file.write(json.dumps(self._dates).encode())

    def _paths(self, pattern: str) -> list[str]:
        return [path.relative_to(self._folder).as_posix() for path in self._folder.glob(pattern)]

    def _night_before(self, session: Session) -> str | None:
        latest = max(filter(None, self._dates.values()), default=None)
        return night_between(latest, session["date"], self._hour) if latest and session["date"] else None

    def _add(self, session: Session, part: list[Turn], number: int) -> bool:
        """Send one part of a session to ReMe, and return whether its model wrote a note."""
        date, said = session["date"], session["date"] or "unknown"
        messages = [
            {
                "id": f"{turn['id']}#{number}",  # ReMe keeps one message for each id.
                "name": encodable(turn["speaker"]),
                "role": "assistant" if turn["role"] == "assistant" else "user",
                # ReMe embeds the saved message, where a block would get a random id and the real time.
                "content": [
                    {"type": "text", "text": encodable(turn["text"]), "id": "text", "created_at": said}
                ],
                "created_at": said,
            }
            for turn in part
        ]
        done = self._job("auto_memory", messages=messages, session_id=session["id"], date=(date or "")[:10])
        return bool(done.metadata.get("path"))

    def _job(self, name: str, *, may_fail: bool = False, **arguments: Any) -> Any:
        """Run a ReMe job.

        ReMe returns a failure instead of raising it, so this raises it unless `may_fail`.
        """
        with sdk_calls(self._context.models, f"ReMe's {name}"):
            response = wait_for(self._application.run_job(name, **arguments))
            if self._vectors and (failure := self._vectors.failure):
                self._vectors.failure = None
                raise failure
        if name in _AGENT_JOBS:
            self._context.models.review_replies(bool(response.success))
        if not (response.success or may_fail):
            raise CallFailed(f"ReMe's {name} failed: {response.answer}")
        return response

    def _hit(self, path: str, text: str, score: float | None = None) -> Hit:
        if path.endswith(".jsonl"):  # Raw dialogue, a message on each line.
            messages = [json.loads(line) for line in text.split("\n") if line.strip()]
            lines = [f"{message['name']}: {message['content'][0]['text']}" for message in messages]
            turns = self._ids.given(message["id"].rpartition("#")[0] for message in messages)
            return Hit("\n".join(lines), turns, score, self._dates.get(Path(path).stem))
        sessions = self._sessions_behind(path)
        date = self._dates[sessions[0]] if len(sessions) == 1 else None
        return Hit(text, self._ids.given(sessions), score, date)

    def _sessions_behind(self, path: str) -> tuple[str, ...]:
        """Return the sessions that a file came from: a daily note's own, or those of the notes it links."""
        text = self._read(path)
        notes = [text] if _SESSION_OF_NOTE.search(text) else map(self._read, _LINK_TO_NOTE.findall(text))
        named = (session for note in notes for session in _SESSION_OF_NOTE.findall(note)[:1])
        return tuple(dict.fromkeys(session for session in named if session in self._dates))

    def _read(self, path: str) -> str:
        try:
            return (self._folder / path).read_text(encoding="utf-8")
        except (OSError, ValueError):  # The model wrote the link, and may have made it up.
            return ""


class _NumberedIds:
    """Gives ReMe numbers for ids, which it puts in prompts: a memory's random tag would defeat the cache.

    An id with no number stands for itself, as in a memory that 0.1.0 ingested.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._given: dict[str, str] = json.loads(file.read_bytes()) if file.exists() else {}
        self._numbers = {given: number for number, given in self._given.items()}

    def numbered(self, session: Session) -> Session:
        number = self._assign("session", session["id"])
        turns: list[Turn] = [{**turn, "id": self._assign("turn", turn["id"])} for turn in session["turns"]]
        return {**session, "id": number, "turns": turns}

    def number_of(self, session_id: str) -> str:
        return self._numbers.get(f"session {session_id}", session_id)

    def given(self, numbers: Iterable[str]) -> tuple[str, ...]:
        return tuple(self._given[one].partition(" ")[2] if one in self._given else one for one in numbers)

    def save(self) -> None:
        with replacing(self._file) as file:
            file.write(json.dumps(self._given).encode())

    def _assign(self, kind: str, given_id: str) -> str:
        given = f"{kind} {given_id}"
        number = self._numbers.setdefault(given, f"{kind}-{len(self._given) + 1}")
        self._given[number] = given
        return number


def night_between(earlier: str, later: str, hour: int | None) -> str | None:
    """Return the day on which the clock first reaches `hour` between the two times, if it does."""
    if hour is None:
        return None
    start, end = (datetime.fromisoformat(date).replace(tzinfo=None) for date in (earlier, later))
    strike = start.replace(hour=hour, minute=0, second=0, microsecond=0)
    if strike <= start:
        strike += timedelta(days=1)
    return strike.date().isoformat() if strike <= end else None


def _parts(session: Session) -> list[list[Turn]]:
    return list(batches(session, _CALL_TURNS, _CALL_TOKENS))
