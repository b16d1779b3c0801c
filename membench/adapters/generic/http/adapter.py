"""The adapter for an HTTP server: one with the Add/Search contract, or any that a config file maps."""

from typing import Any, ClassVar, Literal

from membench.adapters.generic.aml import KEY_VARIABLE, URL_VARIABLE
from membench.adapters.generic.http.add_search import AddSearch
from membench.adapters.generic.http.mapped import MappedService
from membench.adapters.protocol import AdapterInfo
from membench.errors import InputError
from membench.models.interface import Models
from membench.settings import Settings

_CONTRACT_DEFAULTS = {
    "api_key": None,
    "auth": "bearer",
    "add_path": "/add",
    "search_path": "/search",
    "batch": 20,
}


class Http:
    """Delegates everything to one of two clients: for the Add/Search contract, or for a config file."""

    info: ClassVar[AdapterInfo] = AdapterInfo(
        "HTTP server",
        "Any server that speaks the Agent Memory Leaderboard's Add/Search contract.",
        keys=(KEY_VARIABLE, URL_VARIABLE),
        option_help={
            "url": "The server's base URL.",
            "api_key": f"The key for this server. By default it is {KEY_VARIABLE}, but only if "
            f"{URL_VARIABLE} names the same server.",
            "auth": "The header that carries the key: Authorization with Bearer or Token, or X-Api-Key.",
            "add_path": "The URL path that messages are posted to.",
            "search_path": "The URL path that searches are posted to.",
            "batch": "The largest number of messages to send in one request.",
            "config": "The path of a TOML file that describes the requests of any other REST service.",
        },
        local_options=("config",),
    )

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        auth: Literal["bearer", "token", "x-api-key"] = "bearer",
        add_path: str = "/add",
        search_path: str = "/search",
        batch: int = 20,
        config: str | None = None,
    ) -> None:
        contract = (api_key, auth, add_path, search_path, batch)
        self._client: AddSearch | MappedService
        if config is None:
            self._client = AddSearch(url, *contract)
            return
        for (option, default), given in zip(_CONTRACT_DEFAULTS.items(), contract, strict=True):
            if given != default:
                raise InputError(
                    f"The adapter http has no use for {option} beside config, which maps it all."
                )
        self._client = MappedService(url, config)
        self.settled_options = dict.fromkeys(_CONTRACT_DEFAULTS)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_client"), name)

    def missing(self, settings: Settings) -> str | None:
        return self._client.missing(settings) if isinstance(self._client, MappedService) else None

    def check(self, settings: Settings, models: Models) -> None:
        self._client.check(settings, models)
