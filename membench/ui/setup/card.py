"""Draws the card in which a server's key and address are entered and tested."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from membench.errors import InputError
from membench.redaction import is_secret
from membench.settings import EndpointRole
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.setup import endpoints, variables
from membench.ui.shell import explained
from membench.ui.state import settings

_KINDS = {"KEY": "Key", "URL": "Address"}
ENDPOINTS: dict[EndpointRole, tuple[str, str, str]] = {
    "answer": ("Main endpoint", "OPENAI", "Any OpenAI-compatible server. Its models answer and judge."),
    "judge": ("Judge endpoint", "JUDGE", "Only if the judge is on another server."),
    "embedding": ("Embedding endpoint", "EMBEDDING", "Only if embeddings come from another server."),
}


def endpoint_card(role: EndpointRole) -> tuple[str, str]:
    """Draw the card of one model endpoint, and return the names of its two variables."""
    title, prefix, summary = ENDPOINTS[role]
    names = (f"{prefix}_API_KEY", f"{prefix}_BASE_URL")
    show_card(title, summary, names, partial(_test_endpoint, role), role)
    return names


def remember_toggle() -> None:
    def switch(on: bool) -> None:
        try:
            variables.set_remembering(on)
        except InputError as error:
            st.session_state["refusal:remember"] = str(error)

    remember = variables.is_remembering()
    st.toggle("Remember what I save", **bound("remember", remember, switch))
    plain.caption(
        f"It goes in {variables.remembered_file()}, where the command line finds it too."
        if remember
        else "While this is off, new keys last only until the dashboard stops."
    )
    if refusal := st.session_state.pop("refusal:remember", None):
        plain.notice(refusal, "error")


def show_card(
    title: str,
    summary: str,
    names: Sequence[str],
    test: Callable[[bool], None],
    role: EndpointRole | None = None,
) -> None:
    """Draw a card. A saved key is never sent back to the browser: its field is empty, and says "Set"."""
    refusal, current = f"refusal:{title}", settings()

    def save() -> None:
        values = {name: st.session_state[name] for name in names}
        try:
            if role and (provider := st.session_state[f"provider:{role}"]):
                values[names[1]] = values[names[1]].strip() or endpoints.PROVIDERS[provider]
            variables.apply(values)
        except InputError as error:
            st.session_state[refusal] = str(error)
        st.session_state.update(dict.fromkeys(names, "") | ({f"provider:{role}": None} if role else {}))

    with st.container(border=True, key=f"setup-{names[0]}", height="stretch", gap="xsmall"):
        plain.show(
            "setup_card", title=title, summary=summary, has_key=bool(variables.status(names[0], current))
        )
        with st.form(f"form:{title}", border=False):
            if role:
                hint = "Choose one, or give its URL below"
                st.selectbox("Provider", endpoints.PROVIDERS, None, key=f"provider:{role}", placeholder=hint)
            for name in names:
                st.text_input(
                    f"{_KINDS.get(name.rpartition('_')[2], '')} `{name}`".strip(),
                    key=name,
                    type="password" if is_secret(name) else "default",
                    placeholder=variables.status(name, current) or "Not set",
                    autocomplete="off",
                )
            picker = st.container() if role else None
            with st.container(horizontal=True, gap="xsmall"):
                st.form_submit_button("Save", on_click=save)
                testing = st.form_submit_button("Save and test", on_click=save)
                if variables.can_forget(names):
                    st.form_submit_button("Forget", type="tertiary", on_click=variables.forget, args=(names,))
        with explained():
            if refusal in st.session_state:
                raise InputError(st.session_state.pop(refusal))
            test(testing)
        if role and picker:  # After the test, which lists the models.
            with picker:
                endpoints.choose_model(role)


def _test_endpoint(role: EndpointRole, asked: bool) -> None:
    if asked:
        with st.spinner("Testing"):
            endpoints.show_test(role, st.session_state.get(f"test_model:{role}"))
