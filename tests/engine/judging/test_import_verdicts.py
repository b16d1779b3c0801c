import pytest

from membench.engine.judging.import_verdicts import import_verdicts
from membench.errors import InputError
from membench.reports.scorecard import build_scorecard
from membench.store.results import list_passes
from tests.support.judging import write_lines
from tests.support.runs import store_run


def labels(name, *values):
    return write_lines(name, [{"question_id": f"q{n}", "label": value} for n, value in enumerate(values)])


def test_longmemevals_own_output_becomes_a_pass_under_its_judges_name(db):
    run = store_run(db, {"a": 1}, questions=2, spec={"benchmark": "longmemeval"})
    rows = [
        {
            "question_id": f"q{n}",
            "hypothesis": f"value {n}",
            "autoeval_label": {"model": "gpt-4o", "label": n == 0},
        }
        for n in range(2)
    ]
    assert import_verdicts(db, run, [write_lines("eval-results-gpt-4o", rows)]) == 2
    card = build_scorecard(db, run)
    assert (card.run.scored, card.judging.identity, card.judging.source) == (True, "gpt-4o", "official")
    assert [[verdict.verdict for verdict in row.verdicts] for row in card.questions] == [
        ["correct", "correct"],
        ["correct", "wrong"],
    ]
    assert "eval-results-gpt-4o (SHA-256 " in card.judging.endpoint


@pytest.mark.parametrize("benchmark", ["custom", "locomo", "staleness", "perltqa"])
def test_verdicts_are_not_official_where_there_is_no_such_scorer(db, benchmark):
    run = store_run(db, {"a": 1}, questions=2, spec={"benchmark": benchmark})
    import_verdicts(db, run, [labels("a.jsonl", True, True)])
    card = build_scorecard(db, run)
    assert (card.coverage, card.run.scored) == ("complete", False)
    assert (card.judging.source, card.judging.identity) == ("imported", "Imported verdicts")


def test_a_verdict_on_another_question_is_refused(db):
    run = store_run(db, {"a": 1}, questions=1)
    path = write_lines("a.jsonl", [{"question_id": "q0", "question": "Something else?", "label": True}])
    with pytest.raises(InputError, match="is not that of 'q0'"):
        import_verdicts(db, run, [path])


def test_the_text_false_is_false(db):
    run = store_run(db, {"a": 1}, questions=4)
    import_verdicts(db, run, [labels("a.jsonl", "false", "No", 0, "TRUE")])
    assert [row.outcome for row in build_scorecard(db, run).questions] == ["wrong"] * 3 + ["correct"]


def test_files_go_to_their_systems_and_repeats(db):
    run = store_run(db, questions=1, repeats=2)
    files = [labels(f"{n}.jsonl", n == 2) for n in range(4)]
    import_verdicts(db, run, files, ["beta", "alpha", "beta", "alpha"])
    right = [
        (row.system, row.repeat) for row in build_scorecard(db, run).questions if row.outcome == "correct"
    ]
    assert right == [("beta", 1)]


@pytest.mark.parametrize(
    ("options", "rows", "cause"),
    [
        ({}, [("q0", True)], "lacks verdicts on 1 of a's 2 answers"),
        ({}, [("q0", True), ("q0", False), ("q1", True)], "answered twice"),
        ({}, [("q0", True), ("q1", True), ("q2", True)], "no answer by a to the question 'q2'"),
        ({}, [("q0", True), ("q1", "perhaps")], "expected true or false"),
        ({}, [("q0", True), ("q1", True, "another answer")], "not the answer that a gave"),
        ({"systems": {"a": 1, "b": 1}}, [("q0", True), ("q1", True)], "one file for each system"),
        ({"plan": {"headline": "rubric_score"}}, [], "graded by rubric_score"),
        ({"result": lambda *_: {"status": "pending"}}, [], "Finish it first"),
    ],
)
def test_verdicts_on_less_or_other_than_the_whole_run_are_refused(db, options, rows, cause):
    run = store_run(db, **{"systems": {"a": 1}, "questions": 2} | options)
    lines = [dict(zip(("question_id", "label", "hypothesis"), row, strict=False)) for row in rows]
    with pytest.raises(InputError, match=cause):
        import_verdicts(db, run, [write_lines("a.jsonl", lines)])
    assert len(list_passes(db, run.id)) == 1
