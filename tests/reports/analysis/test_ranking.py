"""No failure or leak of its own helps a system, and no rival changes its figures."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from membench.reports.analysis.ranking import Ranking, failures_as_misses
from membench.reports.render import sections
from tests.support.scorecards import Simulation, card_of, differences_in, document_of, report_of

CRASH = {"status": "error", "error_phase": "search"}
READER_DOWN = {"status": "error", "error_phase": "answer", "context_tokens": 400}


def gives_up(system, repeat, index):
    """Of 200, `quitter` finds 124 and raises on 60 of its misses. `sound` finds 136, those 60 among them."""
    if system == "sound":
        return {"right": index >= 64}
    return CRASH if 124 <= index < 184 else {"right": index < 124}


@pytest.mark.parametrize("judged", [True, False])
def test_raising_on_misses_neither_wins_nor_leads(db, judged):
    report = report_of(db, {"quitter": 0, "sound": 0}, questions=200, judged=judged, result=gives_up)
    card, (pair,) = report.card, report.card.comparisons
    assert (card.headline.ranking, card.headline.winner) == (["sound", "quitter"], None)
    assert card.headline.failures_as_misses == {"sound": 0.68, "quitter": 0.62}
    assert (pair.p_adjusted < 0.05, pair.verdict, pair.withheld) == (True, "too_close", "failures")
    quitter = card.system("quitter")
    assert (quitter.metrics[card.headline.metric].value, quitter.counts.error) == (124 / 140, 60)
    assert card.headline.sentence.startswith("No winner: sound scores 68.0% (")
    assert "failures as misses" in card.headline.sentence
    assert [row[2] for row in sections.leaderboard(card).rows] == ["68.0%", "62.0%"]
    assert differences_in(document_of(report)) == []


def test_a_few_errors_do_not_undo_a_clear_lead(db):
    def result(system, repeat, index):
        return (
            CRASH if system == "alpha" and index < 4 else {"right": index < {"alpha": 90, "beta": 50}[system]}
        )

    assert card_of(db, questions=100, result=result).headline.winner == "alpha"


@pytest.mark.parametrize(
    ("lost", "answers_itself", "at_fault"),
    [
        (CRASH, False, True),
        ({"status": "error", "error_phase": "ingest"}, False, True),
        (READER_DOWN, True, True),
        (READER_DOWN, False, False),
        (READER_DOWN | {"context_tokens": None}, False, False),
        (READER_DOWN | {"error_phase": None}, False, False),
        ({"status": "error"}, False, True),
        ({"verdict": "unjudged"}, False, False),
        ({"status": "pending"}, False, False),
    ],
)
def test_only_a_systems_own_failure_is_a_miss(db, lost, answers_itself, at_fault):
    systems = {"a": {"skill": 1, "answers_itself": answers_itself}}
    report = report_of(db, systems, questions=2, result=lambda s, r, index: lost if index else {})
    np.testing.assert_equal(failures_as_misses(report.rows), [1, 0 if at_fault else np.nan])
    assert differences_in(document_of(report)) == []


@pytest.mark.parametrize("lost", [{"verdict": "unjudged"}, READER_DOWN], ids=["judge", "reader"])
@pytest.mark.parametrize(("every", "first"), [(None, "sound"), (3, "lossy")], ids=["provoked", "outage"])
def test_failures_of_the_reader_or_judge_count_only_if_they_fall_on_misses(db, lost, every, first):
    def result(system, repeat, index):
        right = index < (136 if system == "sound" else 180 if every else 124)
        row = {"right": right, "scores": {"lexical_match": float(right)}}
        is_lost = system == "lossy" and (index % every == 0 if every else not right)
        return row | lost if is_lost else row

    report = report_of(db, {"lossy": 0, "sound": 0}, questions=200, result=result)
    headline = report.card.headline
    assert headline.ranking[0] == first and headline.winner == (first if every else None)
    assert headline.failures_as_misses["lossy"] == pytest.approx(0.9 if every else 0.62, abs=0.01)
    assert any("That is no outage" in text for text in report.card.warnings) == (not every)
    assert differences_in(document_of(report)) == []


def test_a_failure_is_the_worst_score_where_lower_is_better(db):
    def result(system, repeat, index):
        return (
            CRASH if system == "alpha" and index < 20 else {"scores": {"superseded_served": float(index < 9)}}
        )

    card = card_of(db, judged=False, result=result, plan={"keyless_headline": "superseded_served"})
    assert card.headline.failures_as_misses == {"beta": 9 / 40, "alpha": 0.5}


@pytest.mark.parametrize(("skill", "winner"), [(1.0, None), (0.0, "clean")])
def test_one_leak_ranks_last_and_is_in_the_verdict(db, skill, winner):
    def result(system, repeat, index):
        return {"leaks": 1} if (system, index) == ("leaky", 0) else {}

    card = card_of(db, {"leaky": skill, "clean": 0.5}, questions=100, errata={0}, result=result)
    assert (card.headline.ranking, card.headline.winner) == (["clean", "leaky"], winner)
    assert card.without_errata.winner == winner
    assert card.comparisons[0].verdict != "b"
    assert "leaky leaked another user's memory and cannot win." in card.headline.sentence
    assert "leaky (1 leak)" in card.warnings[0]


@settings(max_examples=40)
@given(st.integers(0, 2**32), *[st.sampled_from([0, 0.05, 0.5, 1])] * 3)
def test_no_crash_or_leak_ranks_a_system_above_its_honest_twin(seed, on_misses, on_hits, leaking):
    rng, simulation = np.random.default_rng(seed), Simulation(3, [10] * 10)
    honest, rival = rng.random((2, 100)) < rng.random((2, 1))
    failed = rng.random(100) < np.where(honest, on_hits, on_misses)
    leaked = (rng.random(100) < leaking) & ~failed
    only_s0 = np.array([[True], [False], [False]])
    rows = simulation.rows(np.array([honest | leaked, honest, rival]), failed & only_s0, leaked & only_s0)
    ranking = Ranking(rows)
    assert ranking.winner != "s0"
    assert not any(pair.verdict == "b" for pair in ranking.comparisons if (pair.a, pair.b) == ("s1", "s0"))
    if failed.any() or leaked.any():
        assert "s0" not in ranking.order[: ranking.order.index("s1")]


@pytest.mark.parametrize(
    "rival", [{"granularity": "session"}, {"granularity": "none"}, {"answers_itself": True}], ids=str
)
def test_no_figure_keeps_its_name_and_changes_with_a_rival(db, rival):
    def result(system, repeat, index):
        scores = {"lexical_match": float(index < 10), "recall_at_k": float(index < 20)}
        return {"right": index < 20, "scores": scores}

    def card(systems):
        return card_of(db, systems, judged=False, result=result, by_content=False)

    alone, beside = card({"bm25": 0}), card({"bm25": 0, "coarse": rival})
    assert (alone.headline.metric, beside.headline.metric) == ("found_rate", "lexical_match")
    assert beside.system("bm25").metrics == alone.system("bm25").metrics
    assert "found_rate" not in beside.system("coarse").metrics
    assert any("by evidence, Found is bm25 50.0%" in text for text in beside.warnings)
    table = sections.leaderboard(beside)
    assert list(table.columns[1:6]) == ["Lexical match", "Found", "Scored", "Matched", "Not matched"]
