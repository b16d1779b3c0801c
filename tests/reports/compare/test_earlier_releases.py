"""Scorecards of earlier releases verify, are shown under today's rules, and gain nothing by their age."""

import json
from pathlib import Path

import numpy as np
import pytest

from membench.outcomes.rows import Rows
from membench.reports.compare.combine import combine
from membench.reports.compare.gate import run_gate
from membench.reports.compare.gate_checks import GateRules
from membench.reports.compare.releases import RECOMPUTED
from membench.reports.compare.sources import import_scorecard, report_of_document
from membench.reports.compare.verify import verify
from membench.reports.data.scorecard_file import parse_scorecard
from membench.reports.render.exports import export_bytes
from tests.support.pages import open_app, text_of
from tests.support.scorecards import command, differences_in, document_of, report_of, saved

SECOND_RELEASE = Path(__file__).parents[2] / "frozen/format-1-schema-0002"


def crashes_on_its_misses(system, repeat, index):
    if system == "beta":
        return {"right": index >= 32}
    return {"status": "error"} if index >= 62 else {"right": True}


def dated(document, written_by="0.2.0", made_by=None):
    document["disclosure"]["membench_version"] = made_by or written_by
    return document | {"written_by": written_by}


def checked(document):
    return verify(parse_scorecard(json.dumps(document).encode(), "s.json"))


def opened(document):
    return report_of_document(json.dumps(document).encode(), "s.json")


@pytest.fixture
def won_by_crashing(db, monkeypatch):
    """Computed under a rule that holds no system to its own failures."""
    with monkeypatch.context() as other_rules:
        other_rules.setattr(Rows, "at_fault", property(lambda rows: np.zeros(len(rows.recorded), dtype=bool)))
        return document_of(report_of(db, questions=100, result=crashes_on_its_misses))


@pytest.mark.slow
def test_an_overturned_winner_verifies_and_is_never_shown_as_one(db, won_by_crashing):
    document = dated(won_by_crashing)
    printed = command("verify", saved(document))
    assert 'headline.winner: stated "alpha", recomputed nothing' in printed
    assert "not confirmed" in printed and "Consistent" not in printed
    for report in (opened(document), combine([opened(document)] * 2)):
        assert (report.card.headline.ranking, report.card.headline.winner) == (["beta", "alpha"], None)
        assert report.card.warnings[0].startswith(RECOMPUTED)
        assert "It states that alpha wins, but by today's rules no system does" in report.card.warnings[0]
        assert differences_in(document_of(report)) == []
    assert RECOMPUTED in str(run_gate(opened(document), opened(document), GateRules()).notes)


@pytest.mark.parametrize(
    "versions", [None, ("0.2.0", "9.9"), ("9.9", "0.2.0"), ("old", "old"), ("", "0.2.0")]
)
def test_only_an_earlier_release_may_state_other_figures(won_by_crashing, versions):
    document = dated(won_by_crashing, *versions) if versions else won_by_crashing
    assert any(line.startswith("headline.winner") for line in checked(document).differences)


def test_false_figures_under_an_old_version_number_are_never_shown(db):
    honest = dated(document_of(report_of(db, {"alpha": 1, "beta": 0})))
    forged = json.loads(json.dumps(honest))
    forged["headline"] |= {"winner": "beta", "ranking": ["beta", "alpha"], "sentence": "beta is best."}
    forged["systems"][1]["metrics"]["accuracy"]["value"] = 0.987
    forged["systems"][1] |= {"cost_usd": 0.987, "list_cost_usd": 0.987}
    forged["comparisons"][0]["verdict"] = "b"
    forged["questions"][-1]["outcome"] = "correct"
    assert len(checked(forged).changes) == 8
    shown, true = (json.loads(export_bytes(opened(each), "json")) for each in (forged, honest))
    assert shown["warnings"].pop(0).startswith(RECOMPUTED)
    assert shown == true


def test_the_files_own_warnings_are_kept_as_its_own(db):
    document = dated(document_of(report_of(db))) | {"warnings": ["beta wins."]}
    assert opened(document).card.warnings[-1] == "The file's own warning, which was not checked: beta wins."


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda card: card["disclosure"].update(k=5), "disclosure.k"),
        (lambda card: card["questions"][0].update(retrieved=[["D9:9"]]), "scores.recall_at_k"),
        (
            lambda card: card.update(questions=[row for row in card["questions"] if row["id"] != "q1"]),
            "disclosure.questions_sha256",
        ),
    ],
)
def test_an_old_scorecard_fails_if_its_rows_and_disclosure_disagree(db, edit, named):
    document = dated(document_of(report_of(db)))
    edit(document)
    assert any(named in line for line in checked(document).differences)


def test_figures_that_stand_draw_no_remark(db):
    document = dated(document_of(report_of(db)))
    assert checked(document).summary.startswith("Consistent")
    assert RECOMPUTED not in str(opened(document).card.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(SECOND_RELEASE.glob("*.json")), ids=lambda path: path.stem)
def test_a_released_scorecard_outlasts_new_rules_for_finding_and_for_costs(path, monkeypatch):
    monkeypatch.setattr(
        "membench.outcomes.rows.decided_without_judge", lambda recorded, basis: np.zeros(len(recorded))
    )
    for module in ("releases", "cross_checks"):
        monkeypatch.setattr(f"membench.reports.compare.{module}.own_list_cost", lambda usage: 7.0)
    document = json.loads(path.read_text(encoding="utf-8"))
    assert checked(document).ok and checked(document).changes
    report = opened(document)
    assert report.card.warnings[0].startswith(RECOMPUTED)
    assert {system.list_cost_usd for system in report.card.systems} == {7.0}
    assert differences_in(document_of(report)) == []


def test_a_scorecard_a_comparison_and_a_gate_say_what_the_first_release_did_not_check(db):
    old, new = opened(dated(document_of(report_of(db)), "0.1.0")), report_of(db)
    compared = (combine(each).card.warnings for each in ([old, new], [new, old]))
    for texts in (old.card.warnings, *compared, run_gate(old, new, GateRules()).notes):
        (warning,) = (text for text in texts if "check for leaks" in text)
        assert old.card.run.id in warning and new.card.run.id not in warning
    assert "check for leaks" not in str(new.card.warnings)


@pytest.mark.slow
def test_the_dashboard_says_where_todays_rules_differ(db):
    document = dated(document_of(report_of(db, {"alpha": 1, "beta": 0})))
    document["headline"] |= {"winner": "beta", "sentence": "beta wins with ease."}
    import_scorecard(db, json.dumps(document).encode(), "old.json")
    text = text_of(open_app("Leaderboard", view="imported"))
    assert "headline.winner: stated" in text and "They differ in the headline." in text
    assert "Pick alpha." in text and "beta wins with" not in text


def test_only_an_earlier_release_may_state_the_earlier_f1(db):
    def f1_differences(document):
        return [line for line in checked(document).differences if "scores.f1" in line]

    document = document_of(report_of(db))
    document["disclosure"]["dataset"]["name"] = "custom"
    row = document["questions"][0]
    row |= {"answer": "25", "gold": "2.5", "scores": row["scores"] | {"f1": 1.0}}
    assert f1_differences(document)
    assert not f1_differences(dated(document))
    row["answer"] = "26"
    assert f1_differences(document)
