"""Holds what all the model clients of one run share: providers, rate limits and the meter."""

import threading
from collections.abc import Iterable

from membench.errors import KeyRejected
from membench.model_config import EndpointLimit, ModelConfig, is_local_program
from membench.models.providers.command import CommandProvider
from membench.models.providers.http import VARIABLES, HttpProvider
from membench.models.providers.protocol import Provider
from membench.models.retries.retrier import EndpointRetrier, RetryPolicy
from membench.models.retries.throttle import Throttle
from membench.models.spending.meter import Meter
from membench.redaction import Scrubber, mask_embedded
from membench.settings import EndpointRole, Settings

ROLES: tuple[EndpointRole, ...] = ("answer", "judge", "embedding")


class Backend:
    """Chooses each model's provider, and shares rate limits among a run's clients."""

    def __init__(self, settings: Settings, config: ModelConfig, meter: Meter, stop: threading.Event) -> None:
        secrets = [*settings.secrets(), *config.all_secrets()]
        self.scrub = Scrubber(secret.strip() for secret in secrets)
        self.meter, self.stop = meter, stop
        self._timeout_s = settings.timeout_s
        self._limits = config.limits
        self._adaptive = config.adaptive
        self._policy = RetryPolicy(settings.attempts, settings.backoff_s, stop, self.scrub)
        self._named_retriers: dict[str, EndpointRetrier] = {}
        self._lock = threading.Lock()
        self.http_providers = self._http_providers(settings, config)

    def provider(self, model: str, role: EndpointRole) -> Provider:
        if is_local_program(model):
            return CommandProvider(self.retrier(role), self.meter, self._timeout_s, self.stop, self.scrub)
        return self.http_provider(role)

    def http_provider(self, role: EndpointRole) -> HttpProvider:
        provider = self.http_providers[role]
        if not provider.endpoint.configured:
            raise KeyRejected(
                f"No endpoint is set for the {role} model. Set {VARIABLES[role]}. "
                "OpenAI needs only the key, and a local server only the URL."
            )
        return provider

    def retrier(self, name: str, requests_per_minute: float | None = None) -> EndpointRetrier:
        with self._lock:
            if name not in self._named_retriers:
                limit = self._limits.get(name) or self._limits.get(name.partition(" ")[0], EndpointLimit())
                throttle = Throttle(limit.concurrency, limit.requests_per_minute or requests_per_minute)
                self._named_retriers[name] = EndpointRetrier(name, throttle, self._policy)
            return self._named_retriers[name]

    def can_serve(self) -> int:
        return sum(throttle.can_serve for throttle in self._throttles.values())

    def _http_providers(self, settings: Settings, config: ModelConfig) -> dict[EndpointRole, HttpProvider]:
        """Make each role's provider. Roles on one server share its rate limits."""
        endpoints = {role: settings.endpoint(role) for role in ROLES}
        self._throttles = throttles = {
            url: self._strictest(role for role in ROLES if endpoints[role].base_url == url)
            for url in {endpoint.base_url for endpoint in endpoints.values()}
        }
        providers = {}
        for endpoint in set(endpoints.values()):
            retrier = EndpointRetrier(
                mask_embedded(endpoint.base_url), throttles[endpoint.base_url], self._policy
            )
            providers[endpoint] = HttpProvider(
                endpoint, retrier, self.meter, config, self._timeout_s, self.stop
            )
        return {role: providers[endpoint] for role, endpoint in endpoints.items()}

    def _strictest(self, roles: Iterable[EndpointRole]) -> Throttle:
        limits = [self._limits[role] for role in roles if role in self._limits]
        return Throttle(
            min((limit.concurrency for limit in limits if limit.concurrency), default=None),
            min((limit.requests_per_minute for limit in limits if limit.requests_per_minute), default=None),
            search=self._adaptive,
        )
