"""Lets the user import, verify, view, repeat and remove scorecards from elsewhere."""

from functools import lru_cache

import streamlit as st

from membench.errors import MembenchError
from membench.reports.compare.conditions import fails_verification
from membench.reports.compare.sources import import_scorecard
from membench.reports.compare.verify import Verification, verify
from membench.reports.data.scorecard_file import parse_scorecard
from membench.store.database import Database
from membench.store.imported import delete_imported, read_imported
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.leaderboard.entries import Rankable, all_entries, comparable_with, imported_entries
from membench.ui.scorecard.checks import show_repeat, show_verification
from membench.ui.scorecard.views import show_report
from membench.ui.state import database

_UPLOADS = "scorecards_uploaded"


def show_imported() -> None:
    left, right = st.columns(2)
    try:
        with left:
            _upload()
    except MembenchError as error:  # Show nothing else, or another file's check could be taken for its own.
        plain.notice(str(error), "error")
        return
    entries = imported_entries()
    if not entries:
        plain.empty(
            "No scorecard has been imported", "Add a JSON scorecard to verify, view, rank or repeat it."
        )
        return
    wanted = st.query_params.get("scorecard", next(iter(entries)))
    with right:
        st.selectbox(
            "Imported scorecard",
            entries,
            format_func=lambda each: entries[each].label,
            **bound("imported_scorecard", wanted if wanted in entries else None, _open),
        )
        if wanted not in entries:
            plain.notice(f"There is no imported scorecard {wanted}. Choose another.", "warning")
            return
        entry = entries[wanted]
        with st.spinner("Verifying"):  # The first view of a large file takes a while.
            report, checked = entry.report, _verification(database(), entry.id)
        _actions(entry)
    show_verification(checked)
    with st.expander("Repeat it here"):
        show_repeat(report.card, entry.id)
    show_report(report)


def _upload() -> None:
    # A new key empties the uploader, so that a removed scorecard is not imported again.
    count = st.session_state.get(_UPLOADS, 0)
    file = st.file_uploader("Import a JSON scorecard", type="json", key=f"scorecard_upload_{count}")
    if file is not None:
        with st.spinner("Verifying"):
            _open(import_scorecard(database(), file.getvalue(), file.name))
        st.session_state[_UPLOADS] = count + 1
        st.rerun()


def _actions(entry: Rankable) -> None:
    failed = fails_verification(entry.report.card)
    reason = "A scorecard that fails verification cannot be ranked." if failed else None
    with st.container(horizontal=True):
        if st.button("Rank it with my runs", icon=":material/leaderboard:", disabled=failed, help=reason):
            entries = all_entries()
            ids = comparable_with(entry, entries)
            # If no run matches, pair it with the newest, so that the refusal names the differences.
            st.query_params.from_dict({"runs": ids if len(ids) > 1 else [entry.id, next(iter(entries))]})
            st.rerun()
        with st.popover("Remove", icon=":material/delete:"):
            plain.caption("Only membench's copy is removed. The file can be imported again.")
            if st.button("Remove it"):
                delete_imported(database(), entry.id)
                st.query_params.from_dict({"view": "imported"})
                st.rerun()


def _open(imported_id: str) -> None:
    st.query_params["scorecard"] = imported_id


@lru_cache(maxsize=32)
def _verification(db: Database, imported_id: str) -> Verification:
    """Verify the file as it was uploaded, since opening it as a report recomputes its outcomes."""
    return verify(parse_scorecard(read_imported(db, imported_id) or b"", imported_id))
