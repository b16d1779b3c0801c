"""Lays out the Setup page."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from membench.adapters.registry import Entry, catalogue, resolve
from membench.audit.doctor import diagnose_setup, start_diagnosis
from membench.engine.process.supervisor import clean_up
from membench.errors import InputError
from membench.redaction import is_secret, mask_embedded
from membench.reports.wording import counted
from membench.settings import EndpointRole
from membench.spec import SystemSpec
from membench.ui import plain
from membench.ui.jobs import BackgroundWork
from membench.ui.models import ask_for_models
from membench.ui.setup import variables
from membench.ui.shell import explained
from membench.ui.state import settings

_ENDPOINTS: dict[EndpointRole, tuple[str, str, str]] = {
    "answer": ("Main endpoint", "OPENAI", "Any OpenAI-compatible server. It reads, and by default judges."),
    "judge": ("Judge endpoint", "JUDGE", "Only if the judge is on another server."),
    "embedding": ("Embedding endpoint", "EMBEDDING", "Only if embeddings come from another server."),
}
_MODELS_NAMED = 12


def show_setup() -> None:
    left, right = st.columns([2, 1], vertical_alignment="center")
    with left:
        plain.heading("Setup", "Keys never reach the database, a log or an export.")
    with right, st.container(gap=None):
        remember = st.toggle("Remember what I save", key="remember")
        plain.caption(
            f"It goes in {variables.remembered_file()}, where the command line finds it too."
            if remember
            else "Otherwise it lasts until the dashboard stops."
        )
    plain.section("Models")
    taken: set[str] = set()
    with st.grid(3, min_column_width=280):
        for role, (title, prefix, summary) in _ENDPOINTS.items():
            names = (f"{prefix}_API_KEY", f"{prefix}_BASE_URL")
            taken.update(names)
            _card(title, summary, names, remember, partial(_test_endpoint, role))
    plain.section("Memory systems", "A test spends a few calls, and removes what it stored.")
    with st.grid(3, min_column_width=280):
        for entry in catalogue(settings()):
            if own := [name for name in entry.info.keys if name in variables.FIELDS and name not in taken]:
                taken.update(own)
                _card(entry.info.title, entry.info.summary, own, remember, partial(_test_system, entry))
    plain.section("This machine", f"Runs, downloads and logs are in {settings().home}.")
    _housekeeping()


def _card(
    title: str, summary: str, names: Sequence[str], remember: bool, test: Callable[[bool], None]
) -> None:
    """What is typed is never sent back to the browser: a saved field is empty, and says that it is set."""
    refusal, current = f"refusal:{title}", settings()

    def save() -> None:
        try:
            variables.apply({name: st.session_state[name] for name in names}, remember=remember)
        except InputError as error:
            st.session_state[refusal] = str(error)
        st.session_state.update(dict.fromkeys(names, ""))

    with st.container(border=True, key=f"setup-{names[0]}", height="stretch", gap="xsmall"):
        plain.show(
            "setup_card", title=title, summary=summary, has_key=bool(variables.status(names[0], current))
        )
        with st.form(f"form:{title}", border=False):
            for name in names:
                st.text_input(
                    f"`{name}`",
                    key=name,
                    type="password" if is_secret(name) else "default",
                    placeholder=variables.status(name, current) or "Not set",
                    autocomplete="off",
                )
            with st.container(horizontal=True, gap="xsmall"):
                st.form_submit_button("Save", on_click=save)
                testing = st.form_submit_button("Save and test", on_click=save)
                if variables.can_forget(names):
                    st.form_submit_button("Forget", type="tertiary", on_click=variables.forget, args=(names,))
        with explained():
            if refusal in st.session_state:
                raise InputError(st.session_state.pop(refusal))
            test(testing)


def _test_endpoint(role: EndpointRole, asked: bool) -> None:
    if not asked:
        return
    endpoint = settings().endpoint(role)
    if not endpoint.configured:
        raise InputError("Give a key, or the base URL of a server that needs none.")
    models = ask_for_models(endpoint)
    named = ", ".join(models[:_MODELS_NAMED]) + (", …" if len(models) > _MODELS_NAMED else "")
    listing = (
        f"lists {counted(len(models), 'model')}: {named}"
        if models
        else "lists no models, so type their names"
    )
    plain.notice(f"{mask_embedded(endpoint.base_url)} answers, and {listing}", "success")


def _test_system(entry: Entry, asked: bool) -> None:
    doctor = BackgroundWork(f"doctor {entry.name}")
    if asked:
        if any(option.required for option in entry.options):
            raise InputError("It needs options too. Add it on the Launch page, and choose Check there.")
        spec = SystemSpec(adapter=entry.name)
        if lacks := resolve(spec, settings()).lacks(settings()):
            raise InputError(lacks)
        doctor.begin(lambda: start_diagnosis(spec, settings(), None))
    if doctor.pending:
        plain.show("checks", checks=doctor.result("Testing"))


def _housekeeping() -> None:
    cleaning = BackgroundWork("cleanup")
    with st.container(horizontal=True, vertical_alignment="center"):
        checking = st.button("Check this installation", icon=":material/health_and_safety:")
        st.button(
            "Clean up",
            icon=":material/mop:",
            help="Removes the memories that stopped runs left behind, here and at vendors.",
            on_click=cleaning.begin,
            args=(lambda: clean_up(settings(), kept=st.session_state["clean_kept"]),),
        )
        st.checkbox("Also the memories that were kept on purpose", key="clean_kept")
    if checking:
        plain.show("checks", checks=diagnose_setup(settings()))
    if cleaning.pending:
        removed, problems = cleaning.result("Cleaning up")
        plain.notice(
            "\n".join([f"Memories removed: {removed:,}.", *problems]), "warning" if problems else "success"
        )
