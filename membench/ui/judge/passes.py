"""Shows a run's judging passes, how far they agree, and a form that adds one."""

from contextlib import suppress
from functools import partial

import streamlit as st

from membench.engine.judging.rejudge import rejudge
from membench.engine.process.supervisor import Launch
from membench.errors import Cancelled
from membench.reports.analysis.passes import across_passes
from membench.reports.model import Scorecard
from membench.reports.names import for_display
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.sections import Table, survival
from membench.reports.wording import ABSENT, percent
from membench.scoring.metrics import metric
from membench.spec import JudgeSpec
from membench.store.runs import ACTIVE
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.jobs import BackgroundWork
from membench.ui.judge.form import judge_form
from membench.ui.loading import report_of
from membench.ui.run_picker import stamp
from membench.ui.scorecard.pieces import show_table
from membench.ui.scorecard.watching import watch
from membench.ui.shell import explained
from membench.ui.state import settings

_ENDS_WITHIN_S = 10


def show_passes(run: Run) -> None:
    watch(run)
    card = for_display(report_of(run).card)
    stamp(card)
    left, right = st.columns([2, 1], gap="medium")
    with left:
        plain.notice(*across_passes(card))
        show_table(survival(card))
        show_table(_judges(card))
        show_table(_scores(card), system_colours(card.systems))
    with right, st.container(border=True):
        plain.section("Judge again", "A new pass covers every answer. Earlier passes are kept and disclosed.")
        rejudge_form(run)


def rejudge_form(run: Run) -> None:
    with explained():
        judge, job = judge_form("rejudge"), BackgroundWork(f"rejudge:{run.id}")
        latest: dict[str, Launch] = st.session_state.setdefault("rejudgings", {})

        def start(chosen: JudgeSpec) -> Launch:
            latest[run.id] = rejudge(run.id, chosen, settings())
            return latest[run.id]

        if st.button("Add a pass", type="primary", disabled=judge is None or run.state in ACTIVE) and judge:
            job.begin(partial(start, judge))
        if job.pending:
            job.started("Checking the judge")
            st.rerun()
        # A judge that never replied leaves no pass, so only its job knows why.
        if (launch := latest.get(run.id)) and run.state not in ACTIVE and launch.wait(_ENDS_WITHIN_S):
            with suppress(Cancelled):
                launch.result()


def _name(card: Scorecard, number: int) -> str:
    incomplete = any(each.pass_number == number and not each.whole for each in card.passes)
    return f"Pass {number}" + " (headline)" * (number == card.run.pass_number) + " (incomplete)" * incomplete


def _judges(card: Scorecard) -> Table:
    results = {each.pass_number: each for each in card.passes if each.pass_number != card.run.pass_number}
    rows = []
    for each in card.disclosure.judges:
        manner = ("own prompt" if each.own_prompt else each.style) + ", double check" * each.double_check
        result = results.get(each.pass_number)
        rows.append(
            [
                _name(card, each.pass_number),
                f"{each.identity} ({manner if each.source == 'judge' else each.source})",
                (each.report_card or {}).get("result", "never tested"),
                f"{percent(result.agreement)} of {result.compared:,}" if result else ABSENT,
                ABSENT if result is None or result.kappa is None else f"{result.kappa:.2f}",
            ]
        )
    note = (
        "The headline figures come from the newest pass that judged no fewer answers. Passes are never mixed."
    )
    return Table(
        "Judging passes", ["Pass", "Judge", "Report card", "Agrees with headline", "Kappa"], rows, [note]
    )


def _scores(card: Scorecard) -> Table:
    rows = [
        [s.name, *(percent(each.values.get(s.name)) for each in card.passes)] for s in card.ranked_systems
    ]
    rows.append(["Winner", *((each.winner or "none") if each.conclusive else ABSENT for each in card.passes)])
    columns = ["System", *(_name(card, each.pass_number) for each in card.passes)]
    return Table(
        f"{metric(card.headline.metric).title} under each pass", columns, rows if card.passes else []
    )
