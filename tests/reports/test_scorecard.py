"""The figures of a scorecard, on runs whose right figures can be worked out by hand."""

import subprocess
import sys

import pytest

from membench.errors import InputError
from membench.reports.compare.verify import verify
from membench.reports.listing import list_summaries
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.jobs import mark_stopped, own_job
from membench.store.plan import DatasetPlan
from membench.store.reviews import clear_override, set_override
from membench.store.runs import get_run
from tests.support.runs import CEILING, FLOOR, add_pass, store_run
from tests.support.scorecards import card_of, differences_in, document_of, report_of


def first(count):
    return lambda system, repeat, index: {"right": index < count[system]}


def test_errors_and_silence_are_neither_wrong_nor_lost(db):
    odd = {0: {"status": "error", "error": "Lost."}, 1: {"verdict": "unjudged"}, 2: {"status": "pending"}}
    card = card_of(
        db, {"a": 1}, questions=10, result=lambda s, r, index: odd.get(index, {"right": index < 8})
    )
    system = card.system("a")
    counts = {"selected": 10, "correct": 5, "wrong": 2, "error": 1, "unjudged": 1, "pending": 1}
    assert system.counts.model_dump(include=set(counts)) == counts
    assert (system.metrics["accuracy"].value, system.metrics["accuracy"].n) == (5 / 7, 7)
    assert (system.bounds.worst, system.bounds.best, system.bounds.unsettled) == (0.5, 0.8, 3)
    assert card.coverage_reasons == ["1 error", "1 unjudged answer", "1 pending question"]
    assert [row.outcome for row in card.questions[:4]] == ["error", "unjudged", "pending", "correct"]


def test_a_system_with_no_verdict_has_no_accuracy_and_blocks_a_winner(db):
    card = card_of(db, result=lambda system, r, i: {"status": "error"} if system == "beta" else {})
    assert card.system("beta").metrics == {}
    assert (card.headline.winner, card.comparisons) == (None, [])
    assert "shares no scored question with beta" in card.headline.sentence


def test_categories_add_up_to_the_whole(db):
    for system in card_of(db, questions=42).systems:
        parts = system.categories.values()
        assert [part.counts.selected for part in parts] == [11, 11, 10, 10]
        assert sum(part.counts.correct for part in parts) == system.counts.correct
        assert sum(part.metrics["accuracy"].n for part in parts) == system.metrics["accuracy"].n == 42


def test_a_clear_lead_wins_and_a_control_never_does(db):
    card = card_of(db, {"top": CEILING | {"skill": 1}, "b": 0.3, "a": 0.85}, questions=200)
    assert (card.headline.ranking, card.headline.winner) == (["a", "b"], "a")
    assert [(pair.a, pair.b, pair.verdict) for pair in card.comparisons] == [("a", "b", "a")]
    assert [(pair.b, pair.verdict) for pair in card.control_comparisons] == [("top", "b")] * 2
    assert [system.name for system in card.ranked_systems] == ["a", "b", "top"]


def test_controls_alone_have_no_winner(db):
    assert card_of(db, {"top": CEILING, "floor": FLOOR}).headline.ranking == []


def test_a_small_lead_is_too_close_to_call_and_says_what_would_settle_it(db):
    card = card_of(db, result=first({"alpha": 22, "beta": 20}))
    (pair,) = card.comparisons
    assert (pair.verdict, pair.difference, pair.a_better, pair.b_better) == ("too_close", 0.05, 2, 0)
    assert pair.low < 0 < pair.high
    assert card.headline.winner is None
    assert card.headline.sentence.startswith("Too close to call: alpha scores 55.0%")
    assert pair.data_needed > 1


def test_failing_on_the_hard_questions_earns_no_lead(db):
    def result(system, repeat, index):
        return {"status": "error"} if system == "alpha" and index >= 50 else {"right": index < 50}

    card = card_of(db, questions=100, result=result)
    assert [system.metrics["accuracy"].value for system in card.systems] == [1, 0.5]
    (pair,) = card.comparisons
    assert (pair.n, pair.difference, pair.verdict) == (50, 0, "too_close")


def test_more_rivals_make_a_lead_harder_to_claim(db):
    scores = first({"a": 60, "b": 50, "c": 50, "d": 50})
    pair, crowd = (
        card_of(db, dict.fromkeys(names, 0), questions=100, result=scores) for names in ("ab", "abcd")
    )
    assert crowd.comparisons[0].p_adjusted == pytest.approx(6 * pair.comparisons[0].p_adjusted)


def test_repeats_show_their_spread_and_a_changing_leader(db):
    right = {("alpha", 0): 30, ("alpha", 1): 10, ("beta", 0): 20, ("beta", 1): 20}
    card = card_of(
        db, repeats=2, result=lambda system, repeat, index: {"right": index < right[system, repeat]}
    )
    spread = card.system("alpha").spread
    assert (spread.values, spread.deviation) == ({0: 0.75, 1: 0.25}, pytest.approx(0.5 / 2**0.5))
    assert (card.comparisons[0].n, card.headline.winner) == (40, None)
    assert any("The leader changes between repeats" in warning for warning in card.warnings)


def test_faulty_golds_are_flagged_and_reported_with_and_without(db):
    card = card_of(db, questions=100, errata=range(40, 100), result=first({"alpha": 100, "beta": 40}))
    beta = card.system("beta")
    assert (beta.metrics["accuracy"].value, beta.without_errata.metrics["accuracy"].value) == (0.4, 1)
    assert (beta.causes, sum(row.erratum is not None for row in card.questions)) == ({"bad_gold": 60}, 120)
    assert (card.headline.winner, card.without_errata.winner) == ("alpha", None)
    assert any("The verdict changes without the known faulty golds" in text for text in card.warnings)


def test_passes_show_their_agreement_and_a_changed_winner(db):
    run = store_run(db, questions=100, result=first({"alpha": 90, "beta": 10}))
    run = add_pass(
        db, run, lambda system, r, index: "correct" if (system == "beta") == (index > 9) else "wrong"
    )
    card = Report.of_run(db, run).card
    assert [(each.pass_number, each.winner) for each in card.passes] == [(1, "alpha"), (2, "beta")]
    assert (card.passes[0].agreement, card.passes[0].kappa) == pytest.approx((0.1, -0.8))
    assert (card.run.pass_number, card.judging.identity) == (2, "second-judge")
    assert any("The winner changes with the judging pass" in warning for warning in card.warnings)


def test_an_override_counts_beside_the_verdict_and_is_disclosed(db):
    run = store_run(db, {"a": 0}, questions=10)
    key = ResultKey(run.id, "a", 0, "q0")
    set_override(db, key, "correct")
    card = Report.of_run(db, run).scorecard()
    row = card.questions[0]
    assert (row.outcome, row.override, row.verdicts[0].verdict) == ("correct", "correct", "wrong")
    assert (card.disclosure.overrides, card.systems[0].metrics["accuracy"].value) == (1, 0.1)
    assert "The user overrode 1 outcome by hand." in " ".join(card.warnings)
    clear_override(db, key)
    assert Report.of_run(db, run).card.systems[0].counts.correct == 0


def test_a_graded_benchmark_is_ranked_by_its_score(db):
    def result(system, repeat, index):
        return {"right": True, "verdict_scores": {"rubric_score": 0.5 if system == "alpha" else 1.0}}

    report = report_of(db, result=result, plan={"headline": "rubric_score"})
    assert (report.card.headline.metric, report.card.headline.winner) == ("rubric_score", "beta")
    assert differences_in(document_of(report)) == []


def test_a_lower_is_better_headline_ranks_the_lowest_first(db):
    def result(system, repeat, index):
        return {"scores": {"superseded_served": float(system == "alpha")}}

    card = card_of(db, judged=False, result=result, plan={"keyless_headline": "superseded_served"})
    assert (card.headline.winner, card.comparisons[0].difference) == ("beta", -1)
    assert "100.0 points ahead of alpha" in card.headline.sentence


@pytest.mark.parametrize("granularity", ["turn", "session", "none"])
def test_without_a_judge_every_system_faces_the_same_test(db, granularity):
    card = card_of(db, {"a": 0.5, "b": {"granularity": granularity}}, judged=False)
    assert (card.disclosure.outcome_basis, card.run.pass_number) == ("evidence", None)
    assert not any("accuracy" in system.metrics for system in card.systems)
    assert ("recall_at_k" in card.system("b").metrics) == (granularity == "turn")
    assert ("session_recall_at_k" in card.system("b").metrics) == (granularity != "none")


def test_a_cost_that_cannot_be_known_is_not_zero(db):
    card = card_of(db, {"here": 0.5, "vendor": {"remote": True}})
    assert [system.cost_usd for system in card.systems] == [pytest.approx(40 * 0.0002), None]
    assert list(card.system("vendor").usage) == ["ingest", "search", "answer", "judge"]


def test_a_metered_system_has_a_cost_even_if_its_store_is_elsewhere(db):
    card = card_of(db, {"cognee": {"remote": True, "unmetered": False}})
    assert card.system("cognee").cost_usd == pytest.approx(40 * 0.0002)


@pytest.mark.parametrize(
    ("options", "coverage"),
    [
        ({}, "complete"),
        ({"plan": {"smoke": True}}, "smoke"),
        ({"plan": {"narrowed": ["a sample"]}}, "partial"),
        ({"state": "cancelled"}, "partial"),
        ({"result": lambda s, r, index: {"verdict": None} if index == 7 else {}}, "partial"),
    ],
)
def test_coverage_and_only_an_official_pass_on_a_complete_run_is_scored(db, options, coverage):
    run = store_run(db, spec={"benchmark": "longmemeval"}, **options)
    card = Report.of_run(db, run).card
    assert (card.coverage, card.run.scored) == (coverage, False)
    card = Report.of_run(db, add_pass(db, run, lambda *_: "correct", source="official")).card
    assert card.run.scored == (card.coverage == "complete") == (coverage == "complete" or "result" in options)


def test_a_pass_stored_as_official_is_not_where_the_benchmark_has_no_such_scorer(db):
    card = Report.of_run(db, add_pass(db, store_run(db), lambda *_: "correct", source="official")).card
    assert (card.coverage, card.run.scored, card.judging.source) == ("complete", False, "imported")


def test_an_answer_that_awaits_its_verdict_is_pending_while_the_run_is_active(db):
    run = store_run(db, {"a": 1}, result=lambda *_: {"verdict": None})
    with own_job(db, run.id):
        mark_stopped(db, run.id, "running")
        (summary,) = list_summaries(db)
    assert (summary["state"], summary["selected"], summary["settled"]) == ("running", 40, 0)


@pytest.mark.parametrize("state", ["finished", "running"])
@pytest.mark.parametrize(
    "verdicts", [("wrong", None), (None, "wrong"), ("wrong", "unjudged"), (None, None), ()]
)
def test_the_list_of_runs_agrees_with_their_scorecards(db, state, verdicts):
    run = store_run(db, questions=4, judged=False)
    for last in verdicts:
        add_pass(db, run, lambda s, r, index, last=last: last if index == 3 else "correct")
    with own_job(db, run.id):
        mark_stopped(db, run.id, state)
        (summary,), card = list_summaries(db), Report.of_run(db, get_run(db, run.id)).card
    pending = sum(system.counts.pending for system in card.systems)
    assert (summary["coverage"], summary["selected"], summary["settled"]) == (card.coverage, 8, 8 - pending)


def test_a_derived_metric_gets_an_interval_of_its_own(db):
    def right(system, repeat, index):
        return {"right": index == 0, "search_s": 5.0}

    def metrics(benchmark, **dataset):
        plan = {
            "dataset": DatasetPlan(
                name=benchmark, revision=None, sha256="", pinned=False, licence="", **dataset
            )
        }
        return card_of(db, {"a": 0}, questions=101, result=right, plan=plan).systems[0].metrics

    by_type = metrics("longmemeval", variant="s")["type_averaged_accuracy"]
    assert by_type.low < by_type.value == pytest.approx(1 / 26 / 4)
    assert by_type.high > 0.05
    gain = metrics("longmemeval-v2", variant="small")["lafs_gain"]
    assert (gain.low, gain.value, gain.high) == pytest.approx((0, 0, 1 / 101))


def test_a_filtered_report_is_recomputed_and_stamped(db):
    report = report_of(db, result=first({"alpha": 2, "beta": 1}))
    part = report.only(["q0", "q1", "q2", "q3"])
    assert [system.metrics["accuracy"].value for system in part.card.systems] == [0.5, 0.25]
    assert (part.card.coverage, report.card.coverage) == ("partial", "complete")
    assert differences_in(document_of(part)) == []
    with pytest.raises(InputError, match="No question is left"):
        report.only([])


@pytest.mark.slow
def test_saving_a_scorecard_loads_no_heavy_library(db):
    run = store_run(db)
    code = (
        "import sys; from pathlib import Path; from membench.cli.scorecards import export;"
        f"export({run.id!r}, Path('s.json'));"
        "print(sorted({'pandas', 'scipy.stats', 'plotly', 'nltk', 'openai'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[]"


def test_an_override_reaches_abstention_accuracy_only_on_an_unanswerable_question(db):
    def result(system, repeat, index):
        return {"right": False, "verdict_scores": {"abstention_accuracy": 0.0} if index < 2 else {}}

    run = store_run(db, {"a": 0}, questions=4, question=lambda at: {"unanswerable": at < 2}, result=result)
    for question in ("q0", "q3"):
        set_override(db, ResultKey(run.id, "a", 0, question), "correct")
    card = Report.of_run(db, run).scorecard()
    abstention = card.system("a").metrics["abstention_accuracy"]
    assert (abstention.value, abstention.n) == (0.5, 2)
    assert verify(card).ok
