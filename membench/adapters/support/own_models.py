"""Selects and connects the models of systems that call models themselves, and reports their failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from membench.adapters.protocol import Context
from membench.errors import CallFailed, InputError, MembenchError, describe
from membench.models.interface import Models

if TYPE_CHECKING:  # A system's own process imports this module, and may have no pydantic.
    from membench.adapters.support.embeddings import EmbeddingChoice
    from membench.settings import EndpointRole, Settings

MODEL_HELP = (
    "The chat model that this system uses to build memories. By default it is the run's answer model."
)


@dataclass(frozen=True)
class ChatChoice:
    """The chat model that the option `model` selects. `otherwise` says how to run with none, if possible."""

    system: str
    name: str | None
    otherwise: str = ""

    def missing(self, settings: "Settings") -> str | None:
        if settings.endpoint("answer").configured:
            return None
        otherwise = f", or {self.otherwise}" if self.otherwise else ""
        return f"Set OPENAI_API_KEY or OPENAI_BASE_URL{otherwise}."

    def model(self, models: Models) -> str:
        if model := self.name or models.default_model:
            return model
        fix = "give the run an answer model or set its option model=NAME"
        raise InputError(
            f"{self.system} needs a chat model: {fix}{self.otherwise and ', or '}{self.otherwise}."
        )


class ModelUser:
    """Gives a preflight check to an adapter with a chat model, an embedding model, or both."""

    _chat: ChatChoice | None = None
    _embedding: "EmbeddingChoice | None" = None

    @property
    def settled_options(self) -> dict[str, str]:
        """Return what the default options stand for, so that a scorecard names the embedding model."""
        return self._embedding.settled_options if self._embedding else {}

    def uses_run_model(self) -> bool:
        return self._chat is not None and self._chat.name is None

    def endpoint_roles(self) -> "list[EndpointRole]":
        """Return the model endpoints that this system sends a history's text to."""
        chat: list[EndpointRole] = ["answer"] if self._chat else []
        return [*chat, "embedding"] if self._embedding and not self.local_model() else chat

    def local_model(self) -> str | None:
        return self._embedding.model if self._embedding and self._embedding.source == "local" else None

    def missing(self, settings: "Settings") -> str | None:
        lacking = (choice.missing(settings) for choice in (self._chat, self._embedding) if choice)
        return next(filter(None, lacking), None)

    def check(self, settings: "Settings", models: Models) -> None:
        if self._chat:
            self._chat.model(models)
        if self._embedding:
            self._embedding.check()
        self._import_sdk(settings)

    def _import_sdk(self, settings: "Settings") -> None:
        """Import the SDK before a run's threads start, since they could see it half loaded."""


def proxy_client_options(models: Models) -> dict[str, Any]:
    """Return the options that point an OpenAI client at the metering proxy.

    The client gets no retries and no time limit, because the proxy has both and may queue a call.
    """
    proxy = models.proxy()
    return {"base_url": proxy.base_url, "api_key": proxy.api_key, "max_retries": 0, "timeout": None}


@contextmanager
def swallowed_failures(context: Context, system: str) -> Iterator[None]:
    """Warn of model calls that failed or were cut off within the block, which the SDK may have ignored."""
    models = context.models
    failed, truncated = models.failed_calls, models.truncated_calls
    yield
    if count := models.failed_calls - failed:
        context.warn(f"{count} of {system}'s own model calls failed, and it carried on without them.")
    if count := models.truncated_calls - truncated:
        context.warn(f"{count} replies of {system}'s model were cut off. Raise its option max_tokens.")


@contextmanager
def reviewed_replies(models: Models) -> Iterator[None]:
    """Drop a block's chat replies from the cache if the SDK fails in it, since one may be the cause."""
    try:
        yield
    except Exception:
        models.review_replies(models.halted is not None)
        raise
    models.review_replies(True)


@contextmanager
def sdk_calls(models: Models, doing: str) -> Iterator[None]:
    """Turn an SDK's failure within the block into `CallFailed`.

    If the run has halted, as on reaching its budget, raise that instead, even where the SDK ignored it.
    """
    try:
        yield
    except MembenchError:
        raise
    except Exception as error:
        raise models.halted or CallFailed(f"{doing} failed: {describe(error)}") from error
    if models.halted:
        raise models.halted
