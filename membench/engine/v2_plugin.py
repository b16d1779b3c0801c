"""Lets LongMemEval-V2's official harness use any membench adapter.

In a clone of that harness, `python -m membench.engine.v2_plugin ARGUMENTS` runs `evaluation/harness.py`
with one more memory type: {"memory_type": "membench", "memory_params": {"adapter": "bm25"}}.
"""

import importlib
import json
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from membench.adapters.registry import resolve
from membench.benchmarks.longmemeval_v2.trajectories import as_session
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records
from membench.engine.case.memory import LiveMemory, new_namespace
from membench.errors import InputError, MembenchError
from membench.model_config import ModelConfig
from membench.models.gateway import Gateway
from membench.records import Query, Session
from membench.settings import load_settings, silence_telemetry
from membench.spec import SystemSpec
from membench.validation import Count, explain_invalid

MEMORY_TYPE = "membench"
_SAVED_SESSIONS = "sessions.jsonl"


class _Params(BaseModel):
    model_config = ConfigDict(extra="forbid")

    adapter: SystemSpec
    k: Count = 10
    pages: Literal["split", "whole"] = "split"
    model: str | None = None  # For an adapter that needs a model and names none.


class AdapterMemory:
    """Offers an adapter as the harness's `Memory`, with which `register` combines this class."""

    memory_type = MEMORY_TYPE

    def __init__(self, memory_params: Mapping[str, Any]) -> None:
        try:
            self._params = params = _Params.model_validate(memory_params)
        except ValidationError as error:
            raise InputError(f"In memory_params: {explain_invalid(error)}") from None
        # The harness writes these to disk.
        self.memory_params = {**memory_params, "adapter": str(params.adapter.redacted())}
        self._sessions: list[Session] = []
        self._loaded = 0
        self._lock = threading.Lock()
        self._open()

    def insert(self, trajectory: Mapping[str, Any]) -> None:
        number = len(self._sessions) + 1
        record = Record(dict(trajectory), f"Trajectory {number}")
        self._sessions.append(as_session(record, f"s{number}", split_pages=self._params.pages == "split"))

    def set_query_context(self, **context: object) -> None:
        """Ignore the query's context, which holds the gold answer, and finish ingesting.

        This is also the harness's last call before it times a query, so ingestion ends here.
        """
        self._ingest()

    def clear_query_context(self) -> None:
        """Do nothing, since no context is kept."""

    def get_query_context(self) -> dict[str, object]:
        return {}

    def query(self, query: str, query_image: str | None = None) -> list[dict[str, str]]:
        """Search by the text alone. A system that answers itself gives its answer as one memory."""
        self._ingest()
        asked = Query(query, self._params.k)
        if self._traits.answers_itself:
            texts = [self._memory.answer(asked)[0]]
        else:
            hits, _ = self._memory.search(asked, evidence=list)
            texts = [hit.text for hit in (hits if self._traits.exempt else hits[: asked.k])]
        return [{"type": "text", "value": text} for text in texts if text.strip()]

    @classmethod
    def reconcile_loaded_memory_config(cls, saved_config: Any, requested_config: Any) -> Any:
        """Accept any config, since any adapter can ingest the saved history."""
        return requested_config or saved_config

    def _save_backend(self, output_dir: Path) -> None:
        self._ingest()
        with (output_dir / _SAVED_SESSIONS).open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(session) + "\n" for session in self._sessions)

    def _load_backend(self, input_dir: Path) -> None:
        self._sessions += [record.value for record in read_records(input_dir / _SAVED_SESSIONS)]

    def _open(self) -> None:
        settings = load_settings()
        system = resolve(self._params.adapter, settings)
        self._traits = system.traits
        if system.traits.wants_evidence:
            raise InputError(
                f"The adapter {system.default_name} needs evidence, and this benchmark marks none."
            )
        config = ModelConfig(default_model=self._params.model, secrets=self._params.adapter.secrets())
        with ExitStack() as opened:
            opened.callback(system.close)
            models = opened.enter_context(Gateway(settings, config)).client(system.default_name)
            system.check(settings, models)
            self._memory = LiveMemory(system, new_namespace(), models, settings, lambda change, durable: None)
            opened.callback(self._memory.close, remove=True)
            self._memory.open(None)
            # The harness closes nothing, and in the medium tier it makes a memory for each question.
            self.close = weakref.finalize(self, opened.pop_all().close)
        _OPEN.add(self)

    def _ingest(self) -> None:
        with self._lock:
            if pending := self._sessions[self._loaded :]:
                self._memory.load(pending)
                self._loaded += len(pending)


_OPEN: weakref.WeakSet[AdapterMemory] = weakref.WeakSet()


def register() -> None:
    harness = importlib.import_module("memory_modules.memory")
    harness.register_memory(type("MembenchMemory", (AdapterMemory, harness.Memory), {}))


def main() -> int:
    silence_telemetry()
    try:
        if not Path("evaluation", "harness.py").is_file():
            raise InputError(
                "Run this in a clone of github.com/xiaowu0162/LongMemEval-V2, at its top folder."
            )
        register()
        importlib.import_module("evaluation.harness").main()
    except MembenchError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    finally:
        for memory in list(_OPEN):  # Not left to the interpreter's exit, when no thread can start.
            memory.close()
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
