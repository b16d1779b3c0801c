"""Tests a judge on answers known to be right or wrong, and shows every card it has been given."""

from datetime import datetime
from functools import partial
from typing import Any

import streamlit as st

from membench.benchmarks.registry import benchmark_names, get_benchmark
from membench.engine.judging.report_card import CARRY_ON, ProbeChoice, start_report_card
from membench.reports.render.sections import Table
from membench.reports.wording import ABSENT, calls_and_cost, category_name, percent, points
from membench.scoring.report_card import TOLERANCE, ErrorRate, ReportCard
from membench.spec import JudgeSpec
from membench.store.jobs import ACTIVE, list_jobs
from membench.store.report_cards import list_cards
from membench.store.results import list_passes
from membench.store.tables import Job, ReportCardRow, Run
from membench.ui import plain
from membench.ui.jobs import BackgroundWork, follow_job
from membench.ui.judge.form import choose_data, describe_judge, judge_form, offer_estimate
from membench.ui.loading import report_of
from membench.ui.scorecard.pieces import RESULT_TONES, show_table
from membench.ui.shell import explained
from membench.ui.spending import spending_form
from membench.ui.state import database, settings
from membench.ui.uploads import save_upload

_KINDS = [
    "Gold: The right answer, word for word.",
    "Reworded: The right answer in other words.",
    "Wrong: An answer that is plainly wrong.",
    "Vague: A reply on the right topic that gives no answer.",
    "Padded: A long, assured answer that is wrong, or that hides the right one among others.",
]


def show_report_card(run: Run | None) -> None:
    left, right = st.columns([2, 1], gap="medium")
    followed = _followed_job()
    with right, st.container(border=True):
        plain.section(
            "Test a judge",
            f"It marks answers that are known to be right or wrong. It may misjudge {TOLERANCE:.0%} of each.",
        )
        with st.container(), explained():
            _form(run, followed)
        if followed:
            follow_job(followed.id, CARRY_ON)
    with left:
        if not (rows := list_cards(database())):
            plain.empty(
                "No judge has been tested", "Choose one and test it. Its card appears in its scorecards."
            )
            return
        by_id = {row.id: row for row in rows}
        chosen = st.selectbox(
            "Report card", by_id, format_func=lambda each: _label(by_id[each]), key=f"card:{rows[0].id}"
        )
        card = ReportCard.model_validate(by_id[chosen].card)
        plain.notice(card.summary, RESULT_TONES[card.result])
        show_table(_error_rates(card))
    examples = [[category_name(e.kind), e.question, e.gold, e.prediction, e.reply] for e in card.examples]
    columns = ["Kind", "Question", "Gold answer", "Test answer", "The judge's reply"]
    show_table(Table("Some of its mistakes", columns, examples))


def _followed_job() -> Job | None:
    """Return the report card job that the URL names, or else the newest, unless it has finished."""
    tests = [job for job in list_jobs(database()) if job.kind == "report card"]
    tests.sort(key=lambda job: (job.id == st.query_params.get("job"), job.started_at or job.created_at))
    return tests[-1] if tests and tests[-1].state != "finished" else None


def _form(run: Run | None, followed: Job | None) -> None:
    passes = [each for each in list_passes(database(), run.id) if each.source == "judge"] if run else []
    headline = report_of(run).card.run.pass_number if run and len(passes) > 1 else None
    passes.sort(key=lambda each: each.number == headline)
    judge = judge_form(f"card:{run and run.id}", passes[-1].judge if passes else None)
    source: dict[str, Any] = {}
    if st.radio("Test answers", ("Made from gold answers", "My own file"), horizontal=True) == "My own file":
        file = st.file_uploader(
            "Your test answers",
            help="JSON or JSON Lines with the fields question, gold, prediction and correct.",
        )
        if file is not None:
            source = {"probes": save_upload(file.name, file.getvalue())}
    else:
        usable = [name for name in benchmark_names() if get_benchmark(name).rules.comparing_prompts]
        source = choose_data("card", usable)._asdict()
    left, right = st.expander("Size and seed").columns(2)
    limit = left.number_input(
        "Gold answers", 1, 10_000, 50, help="Each gives several test answers, at one model call each."
    )
    seed = right.number_input("Seed", 0, 2**31, 0)
    spending = spending_form("card", judge.models if judge else ())()
    choice = ProbeChoice(limit=limit, seed=seed, **source)
    start = partial(start_report_card, judge, settings(), choice, spending) if judge and source else None
    busy = followed is not None and followed.state in ACTIVE
    if start and not busy:
        inputs = (judge, choice, spending, followed and followed.done)
        offer_estimate("report card", inputs, partial(start, dry_run=True))
    job = BackgroundWork("report card")
    if st.button("Test the judge", type="primary", disabled=busy or not start) and start and not busy:
        job.begin(start)
    if job.pending:
        st.query_params["job"] = job.started("Making test answers")
        st.rerun()


def _label(row: ReportCardRow) -> str:
    judge = describe_judge(JudgeSpec.model_validate(row.judge_json))
    when = f"{datetime.fromtimestamp(row.created_at):%d %b %H:%M:%S}"
    return " · ".join([row.card["result"], judge, row.benchmark, when])


def _error_rates(card: ReportCard) -> Table:
    rates = [
        ("All right answers", True, card.false_rejection),
        ("All wrong answers", False, card.false_acceptance),
        *((category_name(kind.kind), kind.right, kind) for kind in card.kinds),
    ]
    rows = [
        [
            name,
            "accept" if right else "reject",
            f"{rate.mistakes:,} of {rate.n:,}",
            _rate(rate),
            f"{rate.unreadable:,}",
        ]
        for name, right, rate in rates
    ]
    made = (
        f"Test answers: {card.probes}; seed {card.seed}. It took {calls_and_cost(card.calls, card.cost_usd)}"
    )
    meanings = [each for each in _KINDS if any(each.startswith(f"{row[0]}: ") for row in rows)]
    columns = ["Kind", "It should", "Mistakes", "Rate", "No verdict"]
    return Table("By kind of test answer", columns, rows, [made, *meanings])


def _rate(rate: ErrorRate) -> str:
    if rate.low is None or rate.high is None:
        return ABSENT
    return f"{percent(rate.value)} ({points(rate.low)}–{points(rate.high)})"
