"""Sets up a page. Every page does so itself, since a cold deep link can skip `app.py`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import streamlit as st

from membench.errors import MembenchError
from membench.settings import silence_telemetry
from membench.ui.field_names import in_page_words
from membench.ui.plain import notice

ASSETS = Path(__file__).parent / "assets"
_SCRIPT = "".join((ASSETS / name).read_text(encoding="utf-8") for name in ("history.js", "colour_scheme.js"))


@contextmanager
def page(title: str) -> Iterator[None]:
    silence_telemetry()
    # A Material icon would be fetched from Google's servers.
    st.set_page_config(f"{title} · membench", str(ASSETS / "icon.svg"), layout="wide")
    st.logo(str(ASSETS / "logo.svg"))
    st.html(f"<style>{_styles()}</style>")
    st.html(f'<script class="mb-script">{_SCRIPT}</script>', unsafe_allow_javascript=True)
    _carry_form()
    with explained():
        yield


def _carry_form() -> None:
    """Keep the token of Launch's form in every page's URL, since only the URL survives a reload."""
    if token := st.session_state.get("form_token") or st.query_params.get("form"):
        st.session_state["form_token"] = token
        if st.query_params.get("form") != token:
            st.query_params["form"] = token


@contextmanager
def explained() -> Iterator[None]:
    """Show a failure's message where it happened. Fragments and dialogs need their own."""
    try:
        yield
    except MembenchError as error:
        notice(in_page_words(str(error)), "error")


@cache
def _styles() -> str:
    return "\n".join(sheet.read_text(encoding="utf-8") for sheet in sorted(ASSETS.glob("*.css")))
