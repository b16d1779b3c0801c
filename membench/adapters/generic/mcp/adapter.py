"""The adapter for any MCP memory server that a config file describes. Each step is a tool call."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import Field, JsonValue, model_validator

from membench.adapters.generic.mapping import process
from membench.adapters.generic.mapping.config import Arguments, Config, ConfigTable, read_config
from membench.adapters.generic.mapping.memory import MappedServer
from membench.adapters.generic.mapping.placeholders import (
    Values,
    fill_arguments,
    fill_json,
    fill_url,
    placeholders,
    require_known,
)
from membench.adapters.generic.mapping.remote import fill_headers, server_name, without_secrets
from membench.adapters.generic.mapping.replies import ServiceReply
from membench.adapters.loading.options import did_you_mean
from membench.adapters.loading.source import installed_version
from membench.adapters.protocol import AdapterInfo, Context
from membench.adapters.support.shared_store import store_of
from membench.errors import CallFailed, Halt, InputError
from membench.models.interface import Models
from membench.models.retries.faults import clipped
from membench.settings import Settings

if TYPE_CHECKING:
    from membench.adapters.generic.mcp.sdk import Connection

T = TypeVar("T")


class ToolCall(ConfigTable):
    tool: str = Field(min_length=1)
    arguments: dict[str, JsonValue] = Field(default_factory=dict)


class McpConfig(Config[ToolCall]):
    name: str = Field("mcp", min_length=1)
    command: Arguments | None = None
    env: dict[str, str] = Field(default_factory=dict)
    version: Arguments | None = None
    headers: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_server(self) -> Self:
        for key in ("command", "env", "headers"):
            require_known(key, getattr(self, key), self.always_known)
        require_known("the program of command", (self.command or [])[:1], ("config_dir",))
        require_known("version", self.version, ("config_dir",))
        return self


class Mcp(MappedServer[ToolCall]):
    name = "mcp"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "MCP server",
        "Any MCP memory server, described by a TOML file.",
        sdk="mcp",
        extra="mcp",
        option_help={
            "config": "The path of the TOML file that says which tools to call.",
            "url": "The streamable HTTP endpoint of a running server. By default the config's command "
            "starts a server for each case.",
        },
        local_options=("config",),
    )
    _config: McpConfig
    _connection: "Connection"

    def __init__(self, config: str, url: str | None = None) -> None:
        mapping, folder, self.source_sha256 = read_config(McpConfig, config)
        super().__init__(mapping, folder)
        self._url, self._resources = url, ExitStack()
        if url:
            self._server = server_name("mcp", url)
            require_known("the option url", url, ("namespace", *mapping.inherit_env))
            self._used |= placeholders(url)
            remedy = ", or leave out url and give a command, which starts a server for each case"
            mapping.require_users([url, mapping.headers], remedy)
            self.traits = replace(self.traits, shares_store=True)
        elif mapping.command:
            on_disk = self._used & {"folder", "store"}
            # With neither, it may hold its memories only while it runs, or somewhere unknown.
            shares = "store" in on_disk if on_disk else None
            self.traits = replace(
                self.traits, runs_local_code=True, reopenable=bool(on_disk), shares_store=shares
            )
        else:
            raise InputError(f"The adapter mcp needs a command in {config}, or the option url.")

    def missing(self, settings: Settings) -> str | None:
        programs = [] if self._url else (self._config.command or [])[:1]
        return process.missing_program(programs, self._config_dir) or super().missing(settings)

    def version(self) -> str | None:
        printed = process.printed_version(self._config.version, self._config_dir)
        return printed or f"unknown, through MCP SDK {installed_version('mcp')}"

    def check(self, settings: Settings, models: Models) -> None:
        """Check that the server has every tool that the config calls, and that no argument is missing."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, self._resources:
            self._bind(settings, "membench-check", Path(folder))
            try:
                self._open_connection(settings, models)
                schemas = self._send("Listing the tools", self._connection.tools, repeatable=True)
            except (CallFailed, Halt) as error:
                raise InputError(f"Cannot use {self.name}. {self._scrub(str(error))}") from None
        for name, step in self._config.steps():
            if step.tool not in schemas:
                raise InputError(
                    f"The server of {self.name} has no tool {step.tool}, which {name} calls."
                    f"{did_you_mean(step.tool, schemas)} Its tools: {', '.join(schemas) or 'none'}."
                )
            if absent := [one for one in schemas[step.tool].get("required", ()) if one not in step.arguments]:
                raise InputError(f"The tool {step.tool} needs {', '.join(absent)} in {name}.arguments.")

    def _connect(self, context: Context) -> None:
        self._open_connection(context.settings, context.models, context)
        # Connects now, so that the server's start counts in no step's time.
        self._send("Listing the tools", self._connection.tools, repeatable=True)

    def _open_connection(self, settings: Settings, models: Models, context: Context | None = None) -> None:
        from membench.adapters.generic.mcp import sdk

        options: dict[str, Any] = {
            "timeout_s": self._timeout_s,
            "start_timeout_s": settings.start_timeout_s,
            "durable": self.traits.reopenable,
        }
        if self._url:
            headers = fill_headers(self._config.headers, self._values)
            transport = sdk.over_http(fill_url(self._url, self._values), headers, self._timeout_s)
            self._retrier = models.retrier(self._server)
            self._connection = self._resources.enter_context(closing(sdk.Connection(transport, **options)))
            return
        program, *rest = self._config.command or []
        arguments = [
            process.locate(program, self._config_dir) or program,
            *fill_arguments(rest, self._values),
        ]
        env = self._environment(self._config.env)
        start = partial(sdk.Program, arguments, env, self._store, **options)
        of_one_user = placeholders([self._config.command, self._config.env]) & {"namespace", "folder"}
        if context and "store" in self._used and not of_one_user:  # An audit's users then share the server.
            self._connection = self._resources.enter_context(
                store_of(context, lambda _: start(), sdk.Program.stop)
            )
        else:
            self._connection = program_here = start()
            self._resources.callback(program_here.stop)

    def _disconnect(self) -> None:
        self._resources.close()

    def _call(self, name: str, step: ToolCall, values: Values) -> ServiceReply:
        call = partial(self._connection.call, step.tool, fill_json(step.arguments, values))
        return self._send(f"The tool {step.tool}", call, repeatable=name not in ("setup", "add"))

    def _send(self, what: str, request: Callable[[], T], *, repeatable: bool) -> T:
        from membench.adapters.generic.mcp.sdk import ToolFailed

        def attempt() -> T:
            try:
                return request()
            except ToolFailed as error:
                raise CallFailed(
                    f"{what} of {self.name} failed: {clipped(str(error), self._scrub)}"
                ) from None
            except Exception as error:
                if not self._url:
                    raise
                raise without_secrets(error, self._scrub) from None

        return self._retrier.call(attempt, idempotent=repeatable) if self._url else attempt()
