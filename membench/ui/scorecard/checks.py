"""Offers the two checks of a scorecard: recompute it from its rows, and run it again."""

import streamlit as st

from membench.command_line import command_for
from membench.engine.launching import estimate_run, start_run
from membench.errors import InputError
from membench.jobs.spending import over_cap_warnings
from membench.model_config import NO_CAP
from membench.reports.compare import verify as verification
from membench.reports.compare.repeat import as_original, plan_repeat
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report
from membench.ui import plain
from membench.ui.jobs import BackgroundWork, estimate_on_request
from membench.ui.launch.estimate import is_free
from membench.ui.navigation import go
from membench.ui.shell import explained
from membench.ui.spending import spending_form
from membench.ui.state import settings

_TONES: dict[str, plain.Tone] = {"reproduced": "success", "not_reproduced": "error"}


def show_reproduction(result: str, sentence: str) -> None:
    plain.notice(sentence, _TONES.get(result, "info"))


def show_checks(report: Report) -> None:
    left, right = st.columns(2, border=True)
    with left:
        plain.section("Verify", "Recompute every count, metric, interval and verdict from the question rows.")
        if st.button("Verify", icon=":material/fact_check:"):
            with st.spinner("Recomputing"):
                show_verification(verification.verify(report.scorecard()))
    with right:
        show_repeat(report.card, report.card.run.id)


def show_verification(checked: verification.Verification) -> None:
    text = "\n".join([checked.summary, *checked.lines])
    plain.notice(text, "error" if checked.differences else "warning" if checked.changes else "success")
    plain.caption(verification.LIMITS if checked.ok else "Ask its author for the file as it was exported.")


def show_repeat(card: Scorecard, source: str) -> None:
    """Offer to run a scorecard's experiment again. `source` is the id of its run or imported file."""
    plain.section("Repeat", "Run the same experiment here, from its disclosure and without the cache.")
    data = st.text_input("Your copy of the data", placeholder="A path, if it is not where it was")
    with explained():
        try:
            planned = plan_repeat(card, settings(), data=data.strip() or None)
        except InputError as error:
            raise InputError(str(error).replace("copy with --data", "copy above")) from error
        spec = planned.spec
        for note in planned.notes:
            plain.notice(note, "warning")
        if not is_free(spec):
            plain.caption(
                "It makes every call anew with your key, so it can cost far more than the original did."
            )
            terms = spending_form("repeat", [spec.reader_model, *spec.judge_models], spec.gateway_config)()
            spec = spec.changed(**dict(terms))
            uncapped = spec.changed(budget=NO_CAP)  # So that another budget needs no new estimate.
            estimate = estimate_on_request(
                "repeat",
                uncapped.model_dump_json(),
                lambda: estimate_run(uncapped, settings(), repeating=True),
            )
            if estimate is None:
                st.code(command_for(spec), language=None, wrap_lines=True)
                return
            plain.show("estimate", estimate=estimate)
            for warning in over_cap_warnings(terms, estimate.known_usd):
                plain.notice(warning, "warning")
        st.code(command_for(spec), language=None, wrap_lines=True)
        job = BackgroundWork("repeat")
        if st.button("Start the repeat", icon=":material/replay:"):
            job.begin(lambda: start_run(spec, settings(), original=as_original(card, source)))
        if job.pending:
            go("Scorecard", run=job.started("Checking the data, systems and keys"))
