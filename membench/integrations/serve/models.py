"""Renews the model gateway after an outage or a rejected key: a run stops there, but a server retries."""

import threading

from membench.model_config import ModelConfig
from membench.models.gateway import Gateway
from membench.models.interface import Models
from membench.settings import Settings


class RenewedModels:
    def __init__(self, settings: Settings, config: ModelConfig, system: str) -> None:
        self._settings, self._config, self._system = settings, config, system
        self._lock = threading.Lock()
        self._gateways = [Gateway(settings, config)]
        self._halted = False

    def client(self) -> Models:
        """Return a client of a gateway that has not halted.

        Older ones stay open for their calls in flight.
        """
        with self._lock:
            if self._halted:
                self._gateways.append(Gateway(self._settings, self._config))
            self._halted = False
            return self._gateways[-1].client(self._system, cached=False)

    def renew(self) -> None:
        self._halted = True

    def close(self) -> None:
        for gateway in self._gateways:
            gateway.close()
