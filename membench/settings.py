"""Reads keys, endpoints and folders from the environment and `.env` files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import AliasChoices, Field, PrivateAttr, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from membench.errors import InputError
from membench.files import prepare_home
from membench.key_binding import MAIN, OPENAI_URL, keys_by_server, same_server, server_of
from membench.redaction import embedded_secrets

EndpointRole = Literal["answer", "judge", "embedding"]


def _env(*names: str, default: Any = None) -> Any:
    return Field(default=default, validation_alias=AliasChoices(*names))


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server. A local one may need no key."""

    base_url: str
    api_key: str | None = field(default=None, repr=False)
    takes_openai_headers: bool = False  # Those of OPENAI_CUSTOM_HEADERS, OPENAI_ORG_ID, OPENAI_PROJECT_ID.

    @property
    def configured(self) -> bool:
        return self.api_key is not None or self.base_url != OPENAI_URL

    @property
    def on_loopback(self) -> bool:
        try:
            host = urlsplit(self.base_url).hostname or ""
            return host == "localhost" or ip_address(host).is_loopback
        except ValueError:
            return False


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        extra="ignore", frozen=True, env_ignore_empty=True, env_file_encoding="utf-8-sig"
    )

    home: Path = _env("MEMBENCH_HOME", default=user_data_path("membench", appauthor=False))
    answer_model: str | None = _env("MEMBENCH_ANSWER_MODEL")
    judge_model: str | None = _env("MEMBENCH_JUDGE_MODEL")

    openai_api_key: SecretStr | None = _env("OPENAI_API_KEY", "LLM_API_KEY")
    openai_base_url: str = _env("OPENAI_BASE_URL", "LLM_BASE_URL", default=OPENAI_URL)
    judge_api_key: SecretStr | None = _env("JUDGE_API_KEY")
    judge_base_url: str | None = _env("JUDGE_BASE_URL")
    embedding_api_key: SecretStr | None = _env("EMBEDDING_API_KEY")
    embedding_base_url: str | None = _env("EMBEDDING_BASE_URL")

    mem0_api_key: SecretStr | None = _env("MEM0_API_KEY")
    mem0_base_url: str | None = _env("MEM0_BASE_URL")
    letta_api_key: SecretStr | None = _env("LETTA_API_KEY")
    letta_base_url: str | None = _env("LETTA_BASE_URL")
    zep_api_key: SecretStr | None = _env("ZEP_API_KEY")
    zep_base_url: str | None = _env("ZEP_BASE_URL")
    supermemory_api_key: SecretStr | None = _env("SUPERMEMORY_API_KEY")
    supermemory_base_url: str | None = _env("SUPERMEMORY_BASE_URL")
    hindsight_api_key: SecretStr | None = _env("HINDSIGHT_API_KEY")
    hindsight_base_url: str | None = _env("HINDSIGHT_BASE_URL")
    aml_memory_api_key: SecretStr | None = _env("AML_MEMORY_API_KEY")
    aml_memory_base_url: str | None = _env("AML_MEMORY_BASE_URL")

    timeout_s: float = Field(120.0, gt=0, validation_alias="MEMBENCH_TIMEOUT")  # One attempt of one call.
    attempts: int = Field(6, ge=1, validation_alias="MEMBENCH_ATTEMPTS")
    backoff_s: float = Field(0.5, ge=0, validation_alias="MEMBENCH_BACKOFF")  # The first retry's wait.
    settle_s: float = Field(10.0, ge=0, le=3600, validation_alias="MEMBENCH_SETTLE")  # For late indexing.
    search_timeout_s: float = Field(600.0, gt=0, validation_alias="MEMBENCH_SEARCH_TIMEOUT")
    start_timeout_s: float = Field(120.0, gt=0, validation_alias="MEMBENCH_START_TIMEOUT")  # Of a process.
    ingest_timeout_s: float = Field(21600.0, gt=0, validation_alias="MEMBENCH_INGEST_TIMEOUT")

    _all_keys: list[SecretStr] = PrivateAttr(default_factory=list)  # Also those for servers not in use.
    _headers_url: str | None = PrivateAttr(None)  # The server that the environment's headers are for.

    @property
    def database(self) -> Path:
        return self.home / "membench.db"

    def endpoint(self, role: EndpointRole) -> Endpoint:
        """The role's own endpoint, or the main one. The main key never goes to another server."""
        own_url, own_key = {
            "answer": (None, None),
            "judge": (self.judge_base_url, self.judge_api_key),
            "embedding": (self.embedding_base_url, self.embedding_api_key),
        }[role]
        main_url = self.openai_base_url.rstrip("/")
        url = (own_url or main_url).rstrip("/")
        key = own_key or (self.openai_api_key if url == main_url else None)
        return Endpoint(url, key.get_secret_value() if key else None, same_server(url, self._headers_url))

    def secrets(self) -> list[str]:
        found = [key.get_secret_value() for key in self._all_keys]
        for _, value in self:
            if isinstance(value, SecretStr):
                found.append(value.get_secret_value())
            elif isinstance(value, str):
                found.extend(embedded_secrets(value))
        return found


def load_settings(**variables: str) -> Settings:
    """Read `variables`, then the environment, then `./.env`, then `.env` in the home folder.

    `variables` are named as in the environment: `load_settings(OPENAI_API_KEY="...")`.
    A key is kept only if it was given for the server in use: see `key_binding.py`.
    """
    given: dict[str, Any] = variables
    try:
        settings = Settings(_env_file=".env", **given)
        home = settings.home.expanduser().absolute()
        if (home / ".env").exists():
            settings = Settings(_env_file=(home / ".env", ".env"), **given)
        files = [dotenv_values(path, encoding="utf-8-sig") for path in (".env", home / ".env")]
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"The setting {problem['loc'][0]} is invalid: {problem['msg']}.") from None
    except UnicodeDecodeError:
        raise InputError("A .env file is not UTF-8. Save it again as UTF-8.") from None
    prepare_home(home)
    sources: list[Mapping[str, str | None]] = [variables, os.environ, *files]
    layers = [{name.upper(): value for name, value in layer.items() if value} for layer in sources]
    return _with_bound_keys(settings, layers).model_copy(update={"home": home})


def _with_bound_keys(settings: Settings, layers: list[dict[str, str]]) -> Settings:
    bound: dict[str, Any] = {"openai_base_url": server_of(layers, *MAIN)}
    for name in filter(lambda name: name.endswith("_api_key"), Settings.model_fields):
        prefixes = MAIN if name == "openai_api_key" else (name.removesuffix("_api_key").upper(),)
        in_use = server_of(layers, *prefixes)
        keys = [(SecretStr(key), url) for key, url in keys_by_server(layers, *prefixes)]
        bound[name] = next((key for key, url in keys if same_server(url, in_use)), None)
        settings._all_keys += [key for key, _ in keys]
    settings._headers_url = server_of(layers[1:], "OPENAI")
    return settings.model_copy(update=bound)


def silence_telemetry() -> None:
    """Switch off third-party telemetry. Call it before importing any vendor's SDK."""
    os.environ.update(
        DO_NOT_TRACK="1",
        GRAPHITI_TELEMETRY_ENABLED="false",
        HF_HUB_DISABLE_TELEMETRY="1",
        MEM0_TELEMETRY="False",
        ORT_DISABLE_TELEMETRY="1",
    )
