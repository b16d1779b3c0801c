"""Lists the dashboard's pages, and links from one to another."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from membench.ui.server import app_script

PAGES = {
    "Launch": ":material/rocket_launch:",
    "Runs": ":material/timelapse:",
    "Questions": ":material/grid_view:",
    "Memories": ":material/notes:",
    "Scorecard": ":material/analytics:",
    "Leaderboard": ":material/leaderboard:",
    "Audit": ":material/verified_user:",
    "Judge": ":material/gavel:",
    "Setup": ":material/key:",
    "Logs": ":material/forum:",
}
# The bar follows the work: start, watch, read the verdict, inspect. The rest are in a menu.
SECTIONS = {
    "": ("Launch", "Runs", "Scorecard", "Questions", "Memories"),
    "More": ("Leaderboard", "Judge", "Audit", "Logs", "Setup"),
}
Parameter = str | Sequence[str] | None


def script_of(title: str) -> Path:
    return app_script().parent / "pages" / f"{title.lower()}.py"


def link(title: str, label: str, **parameters: Parameter) -> None:
    """Draw a link to a page. `label` is Markdown, so never put a user's or a data set's text in it."""
    st.page_link(script_of(title), label=label, icon=PAGES[title], query_params=_given(parameters))


def go(title: str, **parameters: Parameter) -> NoReturn:
    """Switch to another page at once."""
    # The browser goes on polling this page's fragments until it hears of the switch, and a late poll would
    # blank the new page. Streamlit drops polls of fragments that it has forgotten, but forgets them only when
    # a script runs to its end, and has no public way to do so sooner.
    if context := get_script_run_ctx():
        context.fragment_storage.clear()
    st.switch_page(script_of(title), query_params=_given(parameters))


def _given(parameters: dict[str, Parameter]) -> dict[str, str | Sequence[str]]:
    return {name: value for name, value in parameters.items() if value}
