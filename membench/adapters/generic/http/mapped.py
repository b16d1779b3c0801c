"""The client of any REST service that a config file describes. Each step is a request."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self
from urllib.parse import urlencode

from pydantic import Field, JsonValue, field_validator, model_validator

from membench.adapters.generic.mapping.config import Config, ConfigTable, read_config
from membench.adapters.generic.mapping.memory import MappedServer
from membench.adapters.generic.mapping.placeholders import (
    Values,
    as_text,
    fill_json,
    fill_url,
    require_known,
)
from membench.adapters.generic.mapping.remote import fill_headers, server_name, without_secrets
from membench.adapters.generic.mapping.replies import ServiceReply
from membench.adapters.protocol import Context
from membench.errors import CallFailed, Halt, InputError, KeyRejected
from membench.models.interface import Models
from membench.models.retries.faults import Kind, classify
from membench.settings import Settings

_NOT_REPEATABLE = ("setup", "add")


class Request(ConfigTable):
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    path: str
    query: dict[str, JsonValue] = Field(default_factory=dict)
    body: JsonValue = None
    missing_ok: bool = False  # A 404 means that there is nothing to find or remove.

    @field_validator("path")
    @classmethod
    def _is_relative(cls, path: str) -> str:
        if not path.startswith("/") or path.startswith("//"):
            raise InputError(f"The path {path} must start with one /. The option url gives the server.")
        return path


class HttpConfig(Config[Request]):
    everywhere: ClassVar[tuple[str, ...]] = ("namespace",)

    name: str = Field("http", min_length=1)
    headers: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_requests(self) -> Self:
        require_known("headers", self.headers, self.always_known)
        self.require_users(self.headers)
        if self.search and not self.results.locates_hits:
            raise InputError("Say in [results] where the list of hits is, and each hit's text.")
        if self.add.missing_ok:
            raise InputError("add cannot have missing_ok: a history that was not stored must be an error.")
        return self


class MappedService(MappedServer[Request]):
    _config: HttpConfig

    def __init__(self, url: str, config: str) -> None:
        mapping, folder, self.source_sha256 = read_config(HttpConfig, config)
        super().__init__(mapping, folder)
        self.traits = replace(self.traits, thread_safe=True, shares_store=True)
        self._url, self._server = url, server_name("http", url)
        self._client: Any = None

    def check(self, settings: Settings, models: Models) -> None:
        """Search as a user that has no memories.

        A refusal is fine, since it shows that the service is there.
        """
        step = self._config.search or self._config.answer
        assert step
        with tempfile.TemporaryDirectory() as folder:
            self._bind(settings, "membench-check", Path(folder))
        try:
            self._open_client(models)
            if self._config.search:  # An answer could cost money.
                self._run("search", step, query="hello", word="hello", k=1, date=None)
        except KeyRejected as error:
            raise InputError(f"Check the headers in the config of {self.name}: {error}") from None
        except (CallFailed, Halt) as error:
            fault = classify(error.__cause__ or error)
            if not (fault.kind is Kind.OTHER and fault.status):
                raise InputError(f"Check the option url and the config of {self.name}. {error}") from None
        finally:
            self._disconnect()

    def _connect(self, context: Context) -> None:
        self._open_client(context.models)

    def _open_client(self, models: Models) -> None:
        import httpx

        headers = fill_headers(self._config.headers, self._values)
        self._client = httpx.Client(base_url=self._url, headers=headers, timeout=self._timeout_s)
        self._retrier = models.retrier(self._server)

    def _disconnect(self) -> None:
        if self._client:
            self._client.close()

    def _call(self, name: str, step: Request, values: Values) -> ServiceReply:
        target, body = fill_url(step.path, values), fill_json(step.body, values)
        given = {key: value for key, value in fill_json(step.query, values).items() if value is not None}
        if given:
            target += ("&" if "?" in target else "?") + urlencode({k: as_text(v) for k, v in given.items()})

        def send() -> ServiceReply:
            try:
                response = self._client.request(step.method, target, json=body)
                if step.missing_ok and response.status_code == 404:
                    return ServiceReply("", absent=True)
                return ServiceReply(response.raise_for_status().text.removeprefix("\ufeff"))
            except Exception as error:
                raise without_secrets(error, self._scrub) from None

        return self._retrier.call(send, idempotent=name not in _NOT_REPEATABLE or step.method == "PUT")
