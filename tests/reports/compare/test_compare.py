import json

import pytest

from membench.errors import InputError
from membench.reports.compare.combine import combine
from membench.reports.compare.conditions import mismatches
from membench.reports.compare.sources import report_of_document
from membench.reports.render.exports import export_bytes
from membench.reports.scorecard import Report
from membench.store.plan import DatasetPlan
from tests.support.runs import CEILING, add_pass, store_run
from tests.support.scorecards import differences_in, document_of, eventful_run, report_of

REISSUED = DatasetPlan(name="locomo", variant=None, revision="r2", sha256="b" * 64, pinned=False, licence="")


def scripted(system, repeat, index):
    return {"right": index % 10 < {"a": 8, "b": 5, "c": 4}[system] - (index % 7 == 0)}


def test_systems_from_separate_runs_rank_as_they_would_in_one(db):
    def run(names):
        return report_of(db, dict.fromkeys(names, 0), questions=90, cases=9, result=scripted)

    together, combined = run("abc").card, combine([run("c"), run("ab")]).card
    assert (combined.headline, combined.comparisons) == (together.headline, together.comparisons)
    assert combined.system("c").metrics["accuracy"] == together.system("c").metrics["accuracy"]


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"plan": {"dataset": REISSUED}}, ["data set"]),
        ({"questions": 39}, ["question set"]),
        ({"question": lambda index: {"id": f"q{index + 1}"}}, ["question set"]),
        ({"spec": {"k": 20}}, ["k"]),
        ({"spec": {"context_tokens": 500}}, ["context size"]),
        ({"spec": {"answer_model": "larger"}}, ["reader"]),
        ({"plan": {"reader": {"model": "reader-model", "mode": "agentic"}}}, ["reader"]),
        ({"plan": {"reader_prompts": {"short": "Think hard."}}}, ["reader prompt"]),
        ({"judged": False}, ["reader", "reader prompt", "judge", "judge prompt"]),
        ({"kind": "answers"}, ["k", "context size"]),
    ],
)
def test_each_difference_is_named(db, other, named):
    reports = [report_of(db), report_of(db, **other)]
    assert [each.condition for each in mismatches([report.card for report in reports])] == named
    with pytest.raises(InputError) as refusal:
        combine(reports)
    assert [
        line.split(" differs")[0] for line in str(refusal.value).splitlines() if " differs" in line
    ] == named


def test_the_headline_pass_is_what_must_match(db):
    rejudged = Report.of_run(db, add_pass(db, store_run(db, {"a": 1}), lambda *_: "wrong"))
    (mismatch,) = mismatches([rejudged.card, report_of(db).card])
    assert mismatch.values == ["second-judge (strict)", "judge-model (strict)"]
    back = add_pass(
        db, add_pass(db, store_run(db, {"a": 1}), lambda *_: None), lambda *_: "wrong", model="judge-model"
    )
    combined = combine([Report.of_run(db, back), report_of(db, {"b": 1})])
    assert (combined.card.headline.winner, combined.card.system("a").counts.correct) == ("b", 0)
    assert f"{back.id} has 3 judging passes, of which pass 3 is used." in combined.card.warnings
    assert differences_in(document_of(combined)) == []


def test_what_does_not_bear_on_fairness_may_differ(db):
    reader = {"model": "reader-model", "mode": "one-shot", "endpoint": "http://127.0.0.1:1/v1"}
    reports = [report_of(db), report_of(db, repeats=2, errata={3}, plan={"workers": 1, "reader": reader})]
    combined = combine(reports)
    assert all(system.without_errata.counts.selected % 39 == 0 for system in combined.card.systems)
    assert "The reader ran at different endpoints" in combined.card.warnings[0]
    assert differences_in(document_of(combined)) == []


def test_a_name_in_two_runs_gets_its_runs_id_and_controls_stay_controls(db):
    reports = [report_of(db, {"bm25": 0.5, own: 0.5, "top": CEILING}) for own in "ab"]
    one, two = (report.card.run.id for report in reports)
    card = combine(reports).card
    assert sorted(card.headline.ranking) == sorted(["a", "b", f"bm25 [{one}]", f"bm25 [{two}]"])
    assert len(card.comparisons) == 6


def test_a_run_and_its_own_export_are_one_entry(db):
    report = report_of(db, {"a": 0.9, "b": 0.1})
    combined = combine([report, report_of_document(export_bytes(report, "json"), "s.json")])
    assert (combined.card.headline.ranking, combined.card.headline.winner) == (["a", "b"], "a")


def test_without_a_judge_a_system_without_ids_leaves_its_rivals_test_alone(db):
    fine, coarse = (report_of(db, {name: {"granularity": name}}, judged=False) for name in ("turn", "none"))
    assert fine.card.disclosure.outcome_basis == "evidence"
    assert combine([fine, coarse]).card.disclosure.outcome_basis == "evidence"


def test_runs_that_went_by_ids_say_so_and_are_not_ranked_with_those_that_went_by_content(db):
    old, new = (report_of(db, judged=False, by_content=by_content).card for by_content in (False, True))
    assert (old.disclosure.found_test, new.disclosure.found_test) == ("ids", "content")
    assert any("Found trusts the ids" in warning for warning in old.warnings)
    assert [each.condition for each in mismatches([old, new])] == ["test of Found"]


def test_an_unfinished_run_makes_the_comparison_partial(db):
    whole = Report.of_run(db, add_pass(db, store_run(db), lambda *_: "wrong"))
    combined = combine([whole, Report.of_run(db, eventful_run(db))])
    assert (combined.card.coverage, combined.card.disclosure.overrides) == ("partial", 1)
    assert differences_in(document_of(combined)) == []


def test_a_documents_own_claims_are_not_taken_on_trust(db):
    honest = report_of(db, {"a": 1})
    document = document_of(report_of(db, {"b": 0}))
    document["systems"][0]["metrics"]["accuracy"]["value"] = 1
    with pytest.raises(InputError, match="fails verification"):
        combine([honest, report_of_document(json.dumps(document).encode(), "s.json")])

    easier = document_of(report_of(db, {"b": 1}, questions=10))
    easier["disclosure"]["questions_sha256"] = honest.card.disclosure.questions_sha256
    with pytest.raises(InputError, match=r"question set differs: 40 questions .* 10 questions"):
        combine([honest, report_of_document(json.dumps(easier).encode(), "s.json")])


def test_published_figures_stand_apart_with_their_metric_and_source(db):
    card = combine([report_of(db, {"a": 1}), report_of(db, {"b": 0})]).card
    figures = {each.system: (each.value, each.metric) for each in card.published}
    assert (figures["Human"], figures["GPT-4-turbo"]) == ((0.879, "token F1"), (0.516, "token F1"))
    assert "judge" in figures["Mem0"][1]
    assert all(each.source for each in card.published)
    assert card.headline.ranking == ["a", "b"]
