"""What all the clients of one run share: services, gates and the meter."""

import threading
import time
from collections.abc import Iterable
from dataclasses import replace

from membench.errors import KeyRejected
from membench.models.providers.command import run_command
from membench.models.providers.http import Exchange, Service, user_message
from membench.models.providers.quirks import THINKING_TOKENS, Quirk
from membench.models.providers.replies import Completion, strip_thinking
from membench.models.retries.gate import EndpointGate, RetryPolicy
from membench.models.retries.throttle import Throttle
from membench.models.spending.meter import Meter, Payer
from membench.models.tokens import estimate_tokens
from membench.redaction import Scrubber, mask_embedded
from membench.settings import EndpointRole, Settings
from membench.spec import COMMAND_MODEL, EndpointLimit, RunSpec

ROLES: tuple[EndpointRole, ...] = ("answer", "judge", "embedding")
VARIABLES: dict[EndpointRole, str] = {
    "answer": "OPENAI_API_KEY and OPENAI_BASE_URL",
    "judge": "OPENAI_API_KEY and OPENAI_BASE_URL, or JUDGE_API_KEY and JUDGE_BASE_URL",
    "embedding": "OPENAI_API_KEY and OPENAI_BASE_URL, or EMBEDDING_API_KEY and EMBEDDING_BASE_URL",
}


class Backend:
    def __init__(self, settings: Settings, spec: RunSpec | None, meter: Meter, stop: threading.Event) -> None:
        secrets = [*settings.secrets(), *(spec.secrets() if spec else [])]
        self.scrub = Scrubber(secret.strip() for secret in secrets)
        self.meter, self.stop = meter, stop
        self._timeout_s = settings.timeout_s
        self._limits = spec.limits if spec else {}
        self._policy = RetryPolicy(settings.attempts, settings.backoff_s, stop, self.scrub)
        self._named_gates: dict[str, EndpointGate] = {}
        self._lock = threading.Lock()
        self.services = self._services(settings)

    def service(self, role: EndpointRole) -> Service:
        service = self.services[role]
        if not service.endpoint.configured:
            raise KeyRejected(
                f"No endpoint is set for the {role} model. Set {VARIABLES[role]}. "
                "OpenAI needs only the key, and a local server only the URL."
            )
        return service

    def gate(self, name: str, requests_per_minute: float | None = None) -> EndpointGate:
        with self._lock:
            if name not in self._named_gates:
                limit = self._limits.get(name) or self._limits.get(name.partition(" ")[0], EndpointLimit())
                throttle = Throttle(limit.concurrency, limit.requests_per_minute or requests_per_minute)
                self._named_gates[name] = EndpointGate(name, throttle, self._policy)
            return self._named_gates[name]

    def complete(
        self, payer: Payer, role: EndpointRole, model: str, prompt: str, max_tokens: int
    ) -> Exchange[Completion]:
        """One prompt's reply. A model that runs out of tokens while it thinks is asked again with room."""
        if model.startswith(COMMAND_MODEL):
            return self.gate(role).call(lambda: self._run(payer, model, prompt, max_tokens), payer.clock)
        service = self.service(role)
        request = {"model": model, "messages": user_message(prompt), "temperature": 0}
        roomy = {**request, "max_tokens": max_tokens + THINKING_TOKENS}
        if Quirk.THINKS in service.quirks.of(model):
            return service.chat(payer, roomy)
        first = service.chat(payer, {**request, "max_tokens": max_tokens})
        if not first.result.truncated or (first.result.text and not first.result.thought):
            return first
        second = service.chat(payer, roomy)
        service.quirks.add(model, [Quirk.THINKS])
        costs = first.bill.cost_usd, second.bill.cost_usd
        both = replace(
            second.bill,
            input_tokens=first.bill.input_tokens + second.bill.input_tokens,
            output_tokens=first.bill.output_tokens + second.bill.output_tokens,
            cost_usd=None if costs[0] is None or costs[1] is None else costs[0] + costs[1],
        )
        return replace(second, bill=both)

    def _run(self, payer: Payer, model: str, prompt: str, max_tokens: int) -> Exchange[Completion]:
        with self.meter.attempt(payer, model, len(prompt.encode(errors="replace")), max_tokens) as bill:
            began = time.perf_counter()
            raw = run_command(model, prompt, self._timeout_s, self.stop, self.scrub)
            seconds = time.perf_counter() - began
            bill.charge(estimate_tokens(prompt), estimate_tokens(raw), estimated=True)
            return Exchange(Completion(raw, strip_thinking(raw)), {}, bill, seconds)

    def _services(self, settings: Settings) -> dict[EndpointRole, Service]:
        """Roles on one server share its limits. They share a rejection only if they share the key."""
        endpoints = {role: settings.endpoint(role) for role in ROLES}
        throttles = {
            url: self._strictest(role for role in ROLES if endpoints[role].base_url == url)
            for url in {endpoint.base_url for endpoint in endpoints.values()}
        }
        services = {}
        for endpoint in set(endpoints.values()):
            gate = EndpointGate(mask_embedded(endpoint.base_url), throttles[endpoint.base_url], self._policy)
            services[endpoint] = Service(endpoint, gate, self.meter, self._timeout_s, self.stop)
        return {role: services[endpoint] for role, endpoint in endpoints.items()}

    def _strictest(self, roles: Iterable[EndpointRole]) -> Throttle:
        limits = [self._limits[role] for role in roles if role in self._limits]
        return Throttle(
            min((limit.concurrency for limit in limits if limit.concurrency), default=None),
            min((limit.requests_per_minute for limit in limits if limit.requests_per_minute), default=None),
        )
