"""Saves the dashboard's progress from logs to a data set, so that a reload or a restart loses nothing."""

import hashlib
import json
import re
import secrets
import shutil
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from membench.benchmarks.reading.files import sha256_of
from membench.benchmarks.spool import remove_prepared
from membench.drafting.spec import DEFAULT_PLANTED, DEFAULT_QUESTIONS, DraftSpec
from membench.errors import InputError
from membench.files import replacing
from membench.store.database import Database
from membench.store.runs import list_runs

_ID = re.compile(r"[0-9a-f]{12}")
_writing = threading.Lock()


@dataclass(frozen=True)
class Choices:
    logs: str = ""
    group_by: str = ""
    redact: bool = False
    with_model: bool = False
    plant: int = DEFAULT_PLANTED
    model: str | None = None
    questions: int = DEFAULT_QUESTIONS
    budget: float | None = None
    seed: int = 0
    # By kind of job: the `inputs` of the last one, and its `result` or `error`.
    outcomes: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Workspace:
    """A folder with the user's choices, the drafts made from them, and their reviews."""

    folder: Path

    @classmethod
    def new(cls, home: Path) -> Self:
        """Nothing is on disk before the first change."""
        return cls(home / "drafts" / secrets.token_hex(6))

    @classmethod
    def find(cls, home: Path, name: str) -> Self | None:
        folder = home / "drafts" / name
        return cls(folder) if _ID.fullmatch(name) and (folder / "choices.json").is_file() else None

    @classmethod
    def saved(cls, home: Path) -> list[Self]:
        """The latest first."""
        files = sorted((home / "drafts").glob("*/choices.json"), key=lambda file: -file.stat().st_mtime)
        return [cls(file.parent) for file in files]

    @property
    def id(self) -> str:
        return self.folder.name

    def choices(self) -> Choices:
        with suppress(OSError, ValueError, TypeError):
            return Choices(**json.loads((self.folder / "choices.json").read_bytes()))
        return Choices()

    def change(self, **changes: Any) -> None:
        with _writing:
            self._save(replace(self.choices(), **changes))

    def record(self, kind: str, outcome: dict[str, Any] | None) -> None:
        with _writing:
            choices = self.choices()
            outcomes = {name: each for name, each in (choices.outcomes | {kind: outcome}).items() if each}
            self._save(replace(choices, outcomes=outcomes))

    def spec(self) -> DraftSpec:
        """The output's name follows what decides its questions, so other choices replace no review."""
        chosen = self.choices()
        making: dict[str, Any] = {"plant": chosen.plant}
        if chosen.with_model:
            if not chosen.model:
                raise InputError("Choose the model that writes the questions.")
            making = {"model": chosen.model, "questions": chosen.questions}
        making |= {"group_by": chosen.group_by or None, "redact": chosen.redact, "seed": chosen.seed}
        deciding = json.dumps([making, chosen.outcomes.get("overview")], sort_keys=True)
        output = self.folder / f"questions-{hashlib.sha256(deciding.encode()).hexdigest()[:8]}.jsonl"
        return DraftSpec(
            Path(chosen.logs), output, budget=chosen.budget if chosen.with_model else None, **making
        )

    def delete(self, db: Database) -> None:
        if any(self.id in (run.spec.data or "") for run in list_runs(db)):
            raise InputError("A run uses these questions. Delete the run first.")
        try:
            for file in self.folder.glob("*.jsonl"):
                remove_prepared(db.home, sha256_of(file))
            shutil.rmtree(self.folder)
        except OSError as error:
            raise InputError(f"Cannot remove {error.filename}: {error.strerror}.") from None

    def _save(self, choices: Choices) -> None:
        with replacing(self.folder / "choices.json") as file:
            file.write(json.dumps(asdict(choices)).encode())
