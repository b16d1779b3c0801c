"""Knows the common providers' addresses, and tests a model endpoint."""

import streamlit as st

from membench.errors import InputError, MembenchError
from membench.key_binding import OPENAI_URL
from membench.models.gateway import Gateway
from membench.models.providers.catalog import NoModelList
from membench.redaction import mask_embedded
from membench.reports.wording import counted
from membench.settings import EndpointRole
from membench.ui import plain
from membench.ui.models import ask_for_models, listed_models, require_endpoint_models
from membench.ui.state import settings

PROVIDERS = {
    "OpenAI": OPENAI_URL,
    "Anthropic": "https://api.anthropic.com/v1",
    "Google Gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "OpenRouter": "https://openrouter.ai/api/v1",
    "Groq": "https://api.groq.com/openai/v1",
    "Mistral": "https://api.mistral.ai/v1",
    "Ollama": "http://localhost:11434/v1",
    "LM Studio": "http://localhost:1234/v1",
    "vLLM": "http://localhost:8000/v1",
}
_MODELS_NAMED = 12
_LIST_TIMEOUT_S = 10.0
_REPLY_TIMEOUT_S = 60.0  # A local server may have to load the model first.


def choose_model(role: EndpointRole) -> None:
    """Draw the choice of a model to test. This sends nothing, since a saved key may still lack its URL."""
    key = f"test_model:{role}"
    st.selectbox(
        "Model to test",
        dict.fromkeys(filter(None, [*listed_models(settings().endpoint(role)), st.session_state.get(key)])),
        None,
        key=key,
        accept_new_options=True,
        placeholder="Choose or type a model",
        help="It gets one call of a few tokens.",
    )


def show_test(role: EndpointRole, model: str | None) -> None:
    """Call `model`, or with none list the endpoint's models. Raise `InputError` if that fails."""
    endpoint = settings().endpoint(role)
    if not endpoint.configured:
        raise InputError("Give a key, or the base URL of a server that needs none.")
    url = mask_embedded(endpoint.base_url)
    if model:
        _call(role, model)
        plain.notice(f"{model} at {url} replied.", "success")
        return
    try:
        models = ask_for_models(endpoint, _LIST_TIMEOUT_S)
    except NoModelList as error:
        raise InputError(
            f"{error} Check the URL. If it is right, type a model's name and test that."
        ) from None
    named = ", ".join(models[:_MODELS_NAMED]) + (", …" if len(models) > _MODELS_NAMED else "")
    listing = f"{counted(len(models), 'model')}: {named}" if models else "no models"
    plain.notice(f"{url} lists {listing}. Choose a model and test again, to see that it replies.")


def _call(role: EndpointRole, model: str) -> None:
    require_endpoint_models(model)
    current = settings()
    once = current.model_copy(update={"attempts": 1, "timeout_s": min(current.timeout_s, _REPLY_TIMEOUT_S)})
    try:
        with Gateway(once) as gateway:
            client = gateway.client("setup")
            if role == "embedding":
                client.embed(model, ["OK"])
            else:
                client.chat(model, "Say OK.", parse=str, max_tokens=16, role=role)
    except MembenchError as error:
        raise InputError(f"The test of {model} failed. {error}") from None
