"""Tests a judge on answers known to be right or wrong, and shows every card it has been given."""

from datetime import datetime
from typing import Any

import streamlit as st

from membench.benchmarks.registry import benchmark_names, get_benchmark
from membench.engine.judging.report_card import start_report_card
from membench.reports.render.sections import Table
from membench.reports.wording import ABSENT, dollars, percent, points
from membench.scoring.report_card import TOLERANCE, ErrorRate, ReportCard
from membench.spec import JudgeSpec
from membench.store.report_cards import list_cards
from membench.store.results import list_passes
from membench.store.tables import ReportCardRow, Run
from membench.ui import plain
from membench.ui.jobs import BackgroundWork
from membench.ui.judge.form import choose_data, describe_judge, judge_form
from membench.ui.loading import report_of
from membench.ui.scorecard.pieces import show_table
from membench.ui.shell import explained
from membench.ui.state import database, settings
from membench.ui.uploads import save_upload

_TONES: dict[str, plain.Tone] = {"pass": "success", "fail": "error", "inconclusive": "warning"}


def show_report_card(run: Run | None) -> None:
    left, right = st.columns([2, 1], gap="medium")
    with right, st.container(border=True), explained():
        plain.section(
            "Test a judge", f"It fails above {TOLERANCE:.0%} false rejections or false acceptances."
        )
        _form(run)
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
        _show(ReportCard.model_validate(by_id[chosen].card))


def _form(run: Run | None) -> None:
    passes = [each for each in list_passes(database(), run.id) if each.source == "judge"] if run else []
    headline = report_of(run).card.run.pass_number if run and len(passes) > 1 else None
    passes.sort(key=lambda each: each.number == headline)
    judge = judge_form(f"card:{run and run.id}", passes[-1].judge if passes else None)
    source: dict[str, Any] = {}
    if st.radio("Probes", ("Generated from golds", "My own file"), horizontal=True) == "My own file":
        file = st.file_uploader(
            "Probe file", help="JSON or JSON Lines of `question`, `gold`, `prediction` and `correct`."
        )
        if file is not None:
            source = {"probes": save_upload(file.name, file.getvalue())}
    else:
        usable = [name for name in benchmark_names() if get_benchmark(name).rules.comparing_prompts]
        source = choose_data("card", usable)._asdict()
    left, right = st.columns(2)
    limit = left.number_input(
        "Golds", 1, 10_000, 50, help="Each gives several probes, and each probe a call."
    )
    seed = right.number_input("Seed", 0, 2**31, 0)
    job = BackgroundWork("report card")
    if st.button("Test the judge", type="primary", disabled=judge is None or not source) and judge:
        job.begin(lambda: start_report_card(judge, settings(), limit=limit, seed=seed, **source))
    if job.pending:
        job.result("Making probes")


def _label(row: ReportCardRow) -> str:
    judge = describe_judge(JudgeSpec.model_validate(row.judge_json))
    when = f"{datetime.fromtimestamp(row.created_at):%d %b %H:%M:%S}"
    return " · ".join([row.card["result"], judge, row.benchmark, when])


def _show(card: ReportCard) -> None:
    plain.notice(card.summary, _TONES[card.result])
    plain.tiles(
        [
            ("Right answers rejected", _rate(card.false_rejection), "False rejections, with a 95% interval."),
            (
                "Wrong answers accepted",
                _rate(card.false_acceptance),
                "False acceptances, with a 95% interval.",
            ),
            ("Calls and cost", f"{card.calls:,} · {dollars(card.cost_usd)}", "What the test took."),
        ]
    )
    rows = [
        [
            kind.kind,
            "accept" if kind.right else "reject",
            f"{kind.mistakes:,} of {kind.n:,}",
            _rate(kind),
            f"{kind.unreadable:,}",
        ]
        for kind in card.kinds
    ]
    columns = ["Kind", "It should", "Mistakes", "Rate", "No verdict"]
    show_table(Table("By kind of probe", columns, rows, [f"Probes: {card.probes}; seed {card.seed}."]))
    examples = [[e.kind, e.question, e.gold, e.prediction, e.reply] for e in card.examples]
    show_table(Table("Some of its mistakes", ["Kind", "Question", "Gold", "Probe", "Its reply"], examples))


def _rate(rate: ErrorRate) -> str:
    if rate.low is None or rate.high is None:
        return ABSENT
    return f"{percent(rate.value)} ({points(rate.low)}–{points(rate.high)})"
