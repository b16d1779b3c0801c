"""Scores another harness's answers under our judges and statistics."""

import streamlit as st

from membench.benchmarks.registry import benchmark_names, get_benchmark
from membench.engine.judging.score_answers import score_answers
from membench.jobs.supervisor import Launch
from membench.ui import plain
from membench.ui.jobs import BackgroundWork
from membench.ui.judge.form import choose_data, judge_form, offer_estimate
from membench.ui.navigation import go
from membench.ui.spending import spending_form
from membench.ui.state import settings
from membench.ui.uploads import save_upload


def show_outside_answers() -> None:
    left, right = st.columns(2, gap="medium", border=True)
    with left:
        plain.section("Answers made elsewhere", "They become a run like any other, named after the file.")
        file = st.file_uploader("Answers file")
        plain.caption(
            'One JSON object on each line, such as {"question_id": "conv-26#0", "hypothesis": "7 May"}. '
            "Or a result file, gzipped or not, of agent-memory-benchmark, MemoryBench, Mem0, Zep or the "
            "LoCoMo audit. Its own verdicts are kept, so that you see how many survive your judge."
        )
        source = choose_data("outside", benchmark_names())
        errata = _errata(source.benchmark)
    with right:
        plain.section("Your judge", "Without one, you get only the metrics that compare words, such as F1.")
        judge = judge_form("outside")
        spending = spending_form("outside", judge.models if judge else ())()

    def start(dry_run: bool = False) -> Launch:
        assert file
        return score_answers(
            source.benchmark,
            save_upload(file.name, file.getvalue()),
            settings(),
            data=source.data,
            variant=source.variant,
            errata=errata,
            judge=judge,
            spending=spending,
            dry_run=dry_run,
        )

    if file and judge:
        offer_estimate("outside", (file.file_id, source, judge, spending), lambda: start(dry_run=True))
    job = BackgroundWork("outside answers")
    if st.button("Score the answers", type="primary", disabled=file is None) and file:
        job.begin(start)
    if job.pending:
        go("Scorecard", run=job.started("Checking the answers"))


def _errata(benchmark: str) -> str | None:
    with st.expander("Flag known faulty golds"):
        pinned = get_benchmark(benchmark).errata and st.checkbox("Download the benchmark's public errata")
        file = st.file_uploader("Errata file", disabled=bool(pinned))
    if pinned:
        return "pinned"
    return None if file is None else str(save_upload(file.name, file.getvalue()))
