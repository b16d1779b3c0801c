"""Offers a run as a bundle to download, and imports one that is uploaded."""

from functools import partial

import streamlit as st

from membench.reports.bundle.records import SUFFIX
from membench.store.jobs import ACTIVE
from membench.store.runs import get_run
from membench.ui import plain
from membench.ui.shell import explained
from membench.ui.state import database, settings

_UPLOADS = "bundles_uploaded"


def offer_export(run_id: str) -> None:
    """Draw the button that downloads a run's bundle, which is made only when the button is pressed."""
    from membench.reports.bundle.writing import bundle_bytes, contents

    db = database()
    run = get_run(db, run_id)
    plain.section("Bundle", "The whole run, for a colleague to read and judge again in their own membench.")
    plain.caption(" ".join(contents(db, run)))
    st.download_button(
        f"Download {SUFFIX}",
        partial(bundle_bytes, db, run, settings().secrets()),
        f"{run.id}{SUFFIX}",
        "application/octet-stream",
        on_click="ignore",
        disabled=run.state in ACTIVE,
        icon=":material/download:",
    )


def offer_import() -> None:
    # A new key empties the uploader, so that a deleted run is not imported again.
    count = st.session_state.get(_UPLOADS, 0)
    file = st.file_uploader(f"Import a run from a bundle ({SUFFIX})", key=f"bundle_upload_{count}", width=520)
    if file is None:
        return
    from membench.reports.bundle.importing import import_bundle

    with explained():
        with st.spinner("Verifying"):
            arrival = import_bundle(database(), file, file.name)
        st.session_state[_UPLOADS] = count + 1
        st.query_params.from_dict({"run": arrival.run_id})
        st.rerun()
