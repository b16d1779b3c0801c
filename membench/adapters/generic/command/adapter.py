"""The adapter for any command-line memory tool that a small config file describes."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from membench.adapters.generic.command.config import FREE_TEXT, CommandConfig
from membench.adapters.generic.mapping import process
from membench.adapters.generic.mapping.config import read_config
from membench.adapters.generic.mapping.memory import MappedMemory
from membench.adapters.generic.mapping.placeholders import Values, fill_arguments, placeholders
from membench.adapters.generic.mapping.replies import ServiceReply
from membench.adapters.protocol import AdapterInfo, Context
from membench.errors import CallFailed
from membench.settings import Settings

_INBOX = "inbox"  # The folder of the files for `{file}`.
_STANDARD_INPUT = {"add": "text", "search": "query", "answer": "query"}


class Tool(MappedMemory[list[str]]):
    """Runs a config's steps in a folder of the case's own."""

    _config: CommandConfig

    def __init__(self, config: CommandConfig, config_dir: Path) -> None:
        super().__init__(config, config_dir)
        self.traits = replace(
            self.traits,
            runs_local_code=True,
            shares_store="store" in self._used or None,
            adapter_files=(*self.traits.adapter_files, f"tool/{_INBOX}/*"),
        )

    def missing(self, settings: Settings) -> str | None:
        programs = (arguments[0] for _, arguments in self._config.steps())
        return process.missing_program(programs, self._config_dir) or super().missing(settings)

    def version(self) -> str | None:
        return process.printed_version(self._config.version, self._config_dir)

    def _connect(self, context: Context) -> None:
        self._env = self._environment(self._config.env)

    def _call(self, name: str, step: list[str], values: Values) -> ServiceReply:
        program = process.locate(step[0], self._config_dir) or step[0]
        used = placeholders(step)
        if program.lower().endswith((".bat", ".cmd")) and used.intersection(FREE_TEXT):
            raise CallFailed(
                f"Windows runs {program} through a shell, so let it read standard input instead."
            )
        if "file" in used and "file" not in values:
            values = {**values, "file": str(self._write(f"{values['id']}.txt", values["text"]))}
        arguments = [program, *fill_arguments(step[1:], values)]
        text = values.get(_STANDARD_INPUT.get(name, ""), "")
        return ServiceReply(
            process.run(arguments, folder=self._folder, env=self._env, timeout_s=self._timeout_s, text=text)
        )

    def _write(self, name: str, text: str) -> Path:
        path = self._folder / _INBOX / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
        return path


class Command(Tool):
    name = "command"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "Command-line tool",
        "Any command-line memory tool, described by a TOML file.",
        option_help={"config": "The path of the TOML file that says which commands to run."},
        local_options=("config",),
    )

    def __init__(self, config: str) -> None:
        mapping, folder, self.source_sha256 = read_config(CommandConfig, config)
        super().__init__(mapping, folder)
