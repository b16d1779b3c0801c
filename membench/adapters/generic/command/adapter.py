"""The adapter for any command-line memory tool that a small config file describes."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from membench.adapters.generic.command import process
from membench.adapters.generic.command.config import (
    CommandConfig,
    Results,
    carries_text,
    fill,
    fill_arguments,
    read_config,
)
from membench.adapters.protocol import AdapterInfo, Context, Traits
from membench.adapters.support.chunking import dated_text, turn_text
from membench.adapters.support.provenance import Provenance
from membench.adapters.support.saved_sessions import SavedSessions
from membench.errors import CallFailed
from membench.records import Hit, Query, Session
from membench.settings import Settings

_VERSION_TIMEOUT_S = 10


class Tool(SavedSessions):
    """Runs a config's steps in a folder of the case's own."""

    def __init__(self, config: CommandConfig, config_dir: Path) -> None:
        super().__init__()
        self.name = config.name
        self.traits = Traits(
            answers_itself=config.search is None, reopenable=True, runs_local_code=True, unmetered=True
        )
        self._config = config
        self._values = {"config_dir": str(config_dir)}
        self._provenance = Provenance()
        self._turn_ids: set[str] = set()
        self._session_ids: set[str] = set()
        self._started = False

    def missing(self, settings: Settings) -> str | None:
        for program in self._config.programs:
            if not self._locate(program):
                return (
                    f"Cannot find the program {fill(program, self._values)}. Put it on PATH or give its path."
                )
        return None

    def version(self) -> str | None:
        arguments = self._config.version
        if not arguments or not (program := self._locate(arguments[0])):
            return None
        with tempfile.TemporaryDirectory() as folder, suppress(CallFailed):
            command = [program, *fill_arguments(arguments[1:], self._values)]
            env = process.environment()
            printed = process.run(command, folder=Path(folder), env=env, timeout_s=_VERSION_TIMEOUT_S)
            return printed.strip().partition("\n")[0].strip()[:100] or None
        return None

    def open(self, context: Context) -> None:
        self._context = context
        self._folder = context.workspace / "tool"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._values |= {"folder": str(self._folder), "namespace": context.namespace}
        self._env = process.environment(self._config.inherit_env, context.settings)
        self._env |= {name: fill(value, self._values) for name, value in self._config.env.items()}
        super().open(context)
        self._started = True
        for arguments in () if context.reopened else self._config.setup:
            self._run(arguments)

    def load_sessions(self, sessions: list[Session]) -> None:
        self._add([session for session in sessions if session["turns"]])
        super().load_sessions(sessions)

    def search(self, query: Query) -> list[Hit]:
        printed = self._ask(self._config.search or (), query)
        if results := self._config.results:
            found = [_as_hit(item, results, self.name) for item in _items(printed, results, self.name)]
        else:
            found = [Hit(line) for line in printed.splitlines() if line.strip()]
        traced = self._provenance.trace((hit.text, hit.date) for hit in found)
        return [
            Hit(hit.text, self._sources(hit.source_ids, quoted), hit.score, hit.date)
            for hit, quoted in zip(found, traced, strict=True)
        ]

    def answer_query(self, query: Query) -> str:
        return self._ask(self._config.answer or (), query).strip()

    def close(self) -> None:
        if self._started and self._config.close:
            self._started = False
            try:
                self._run(self._config.close)
            except CallFailed as error:
                self._context.warn(f"The close step failed: {error}")

    def _add(self, sessions: list[Session]) -> None:
        for session in sessions:
            items = {turn["id"]: dated_text(session, turn) for turn in session["turns"]}
            if self._config.unit == "session":
                items = {session["id"]: "\n".join(items.values())}
            for item, text in items.items():
                self._context.models.sleep(0)  # Stops here if the run is cancelled.
                values = {"id": item, "session": session["id"], "date": session["date"] or "", "text": text}
                if any("{file}" in argument for argument in self._config.add):
                    values["file"] = str(self._write(f"{item}.txt", text))
                self._run(self._config.add, text, **values)

    def _remember(self, sessions: list[Session]) -> None:
        for session in sessions:
            self._session_ids.add(session["id"])
            for turn in session["turns"]:
                self._turn_ids.add(turn["id"])
                self._provenance.add(turn["id"], turn_text(turn), session["date"])

    def _sources(self, named: Sequence[str], quoted: tuple[str, ...]) -> tuple[str, ...]:
        """The finest that is known: the turn it names, the turns it quotes, or the session it names."""
        turns = tuple(self._turn_ids.intersection(named))
        return turns or quoted or tuple(self._session_ids.intersection(named))

    def _write(self, name: str, text: str) -> Path:
        path = self._folder / "inbox" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
        return path

    def _ask(self, templates: Sequence[str], query: Query) -> str:
        return self._run(templates, query.text, query=query.text, k=str(query.k), date=query.asked_at or "")

    def _run(self, templates: Sequence[str], stdin: str = "", /, **values: str) -> str:
        program = self._locate(templates[0]) or templates[0]
        if program.lower().endswith((".bat", ".cmd")) and carries_text(templates):
            raise CallFailed(
                f"Windows runs {program} through a shell, so let it read standard input instead."
            )
        arguments = [program, *fill_arguments(templates[1:], self._values | values)]
        timeout_s = self._config.timeout or self._context.settings.timeout_s
        return process.run(arguments, folder=self._folder, env=self._env, timeout_s=timeout_s, text=stdin)

    def _locate(self, template: str) -> str | None:
        """A bare name is looked for on PATH, and a relative path beside the config."""
        program = fill(template, self._values)
        if Path(program).name != program:
            program = str(self._values["config_dir"] / Path(program).expanduser())
        found = shutil.which(program)
        return found and str(Path(found).absolute())


class Command(Tool):
    name = "command"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "Command-line tool",
        "Any command-line memory tool, described by a TOML file.",
        option_help={"config": "The TOML file."},
        local_options=("config",),
    )

    def __init__(self, config: str) -> None:
        path = Path(config).expanduser().absolute()
        super().__init__(read_config(path), path.parent)
        self.source_sha256 = hashlib.sha256(path.read_bytes()).hexdigest()


def _items(printed: str, results: Results, name: str) -> list[Any]:
    """The list in one JSON document or, where the config names no list, one object on each line."""
    try:
        items = _at(json.loads(printed), results.list)
    except ValueError:
        items = None
    if not isinstance(items, list) and not results.list:
        with suppress(ValueError):
            items = [json.loads(line) for line in printed.split("\n") if line.strip()]
    if not isinstance(items, list):
        where = f" at {results.list}" if results.list else ""
        raise CallFailed(f"The search of {name} printed no JSON list{where}: {printed!r:.200}")
    return items


def _as_hit(item: Any, results: Results, name: str) -> Hit:
    text, source, score, date = (
        _at(item, path) if path is not None else None
        for path in (results.text, results.id, results.score, results.date)
    )
    if not isinstance(text, str):
        raise CallFailed(f"A result of {name} has no text at {results.text}: {item!r:.200}")
    return Hit(
        text,
        (source,) if isinstance(source, str) else (),
        score if isinstance(score, int | float) else None,
        date if isinstance(date, str) else None,
    )


def _at(value: Any, path: str) -> Any:
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, dict) else None
    return value
