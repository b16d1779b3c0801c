"""Lays out the Setup page."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from membench.adapters.registry import Entry, catalogue, resolve
from membench.audit.doctor import diagnose_setup, start_diagnosis
from membench.engine.process.supervisor import clean_up
from membench.engine.run.uploads import list_uploads, remove_unused_uploads
from membench.errors import InputError
from membench.redaction import is_secret
from membench.reports.render.sections import Table
from membench.reports.wording import counted
from membench.settings import EndpointRole
from membench.spec import SystemSpec
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.jobs import BackgroundWork
from membench.ui.scorecard.pieces import show_table
from membench.ui.setup import endpoints, variables
from membench.ui.shell import explained
from membench.ui.state import database, settings

_ENDPOINTS: dict[EndpointRole, tuple[str, str, str]] = {
    "answer": ("Main endpoint", "OPENAI", "Any OpenAI-compatible server. It reads, and by default judges."),
    "judge": ("Judge endpoint", "JUDGE", "Only if the judge is on another server."),
    "embedding": ("Embedding endpoint", "EMBEDDING", "Only if embeddings come from another server."),
}


def show_setup() -> None:
    left, right = st.columns([2, 1], vertical_alignment="center")
    with left:
        plain.heading("Setup", "Keys never reach the database, a log or an export.")
    with right, st.container(gap=None):
        home = settings().home
        remember = variables.remembering.get(home, False)
        choice = bound("remember", remember, lambda on: variables.remembering.update({home: on}))
        st.toggle("Remember what I save", **choice)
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
            _card(title, summary, names, partial(_test_endpoint, role), role)
    plain.section("Memory systems", "A test spends a few calls, and removes what it stored.")
    with st.grid(3, min_column_width=280):
        for entry in catalogue(settings()):
            if own := [name for name in entry.info.keys if name in variables.FIELDS and name not in taken]:
                taken.update(own)
                _card(entry.info.title, entry.info.summary, own, partial(_test_system, entry))
    plain.section("This machine", f"Runs, downloads and logs are in {settings().home}.")
    _housekeeping()
    _uploads()


def _card(
    title: str,
    summary: str,
    names: Sequence[str],
    test: Callable[[bool], None],
    role: EndpointRole | None = None,
) -> None:
    """What is typed is never sent back to the browser: a saved field is empty, and says that it is set."""
    refusal, current = f"refusal:{title}", settings()

    def save() -> None:
        values = {name: st.session_state[name] for name in names}
        try:
            if role and (provider := st.session_state[f"provider:{role}"]):
                key, url = (values[name].strip() for name in names)
                values[names[1]] = url or endpoints.provider_url(provider, role, new_key=bool(key))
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
                    f"`{name}`",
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


def _uploads() -> None:
    if not (uploads := list_uploads(database())):
        return
    rows = [[", ".join(each.names), counted(each.runs, "run") if each.runs else "no run"] for each in uploads]
    note = "A file is removed with the last run that uses it."
    show_table(Table("Uploaded files", ["File", "Used by"], rows, [note]))
    if st.button("Remove unused uploads", disabled=all(each.runs for each in uploads)):
        remove_unused_uploads(database())
        st.rerun()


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
