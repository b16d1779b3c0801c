"""Defines what every model provider implements. `Backend.provider` chooses one by the model's prefix."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from membench.models.providers.replies import Completion
from membench.models.spending.meter import Charge, Payer
from membench.settings import EndpointRole

T = TypeVar("T")
Json = dict[str, Any]


@dataclass(frozen=True)
class Exchange(Generic[T]):
    """The result, cost and duration of one successful attempt."""

    result: T
    body: Json
    charge: Charge
    seconds: float


class Provider(Protocol):
    def check(self, model: str, role: EndpointRole) -> None: ...

    def complete(self, payer: Payer, model: str, prompt: str, max_tokens: int) -> Exchange[Completion]: ...

    def chat(self, payer: Payer, request: Json) -> Exchange[Completion]: ...
