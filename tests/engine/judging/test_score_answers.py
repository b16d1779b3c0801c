import pytest

from membench.engine.judging.import_verdicts import import_verdicts
from membench.errors import InputError
from membench.reports.compare.combine import combine
from membench.reports.compare.verify import verify
from membench.reports.render.exports import export
from membench.reports.scorecard import Report
from membench.store.runs import list_runs
from tests.support.engine import MODEL, card_of, database, resume_here, run_here
from tests.support.judging import audit_answers, demo_answers, score_here, write_lines
from tests.support.samples import write_json


@pytest.mark.slow
def test_the_audits_answers_give_the_official_f1_and_its_judges_pass_rate(shared):
    answers = write_lines("gpt-4o-mini.jsonl", audit_answers(shared))
    data = shared / "data"
    run = score_here(
        answers, benchmark="locomo", data=data / "locomo/locomo10.json", errata=data / "audit/errors.json"
    )
    card = card_of(run)
    (system,) = card.systems
    assert (card.coverage, card.headline.metric, card.run.scored) == ("complete", "f1", False)
    assert round(system.metrics["f1"].value, 6) == 0.522399
    assert {name: round(part.metrics["f1"].value, 6) for name, part in system.categories.items()} == {
        **{"multi_hop": 0.378499, "temporal": 0.477595, "open_domain": 0.307916, "single_hop": 0.612235}
    }
    assert (system.counts.selected, system.without_errata.counts.selected) == (1540, 1540 - 99)
    assert "accuracy" not in system.metrics

    import_verdicts(database(), run, [answers])
    card = card_of(run)
    assert (round(card.systems[0].metrics["accuracy"].value, 3), card.run.scored) == (0.744, False)
    assert verify(card).differences == []


def test_only_the_questions_supplied_are_scored_and_each_is_judged_once(model_server):
    card = card_of(score_here(write_lines("theirs.jsonl", demo_answers(8)), MODEL))
    (system,) = card.systems
    assert (system.name, system.answers_itself, len(model_server.chats)) == ("theirs", True, 8 + 24)
    assert (system.counts.selected, system.metrics["accuracy"].value) == (8, 0.5)
    assert any(reason.startswith("answers to 8 of") for reason in card.coverage_reasons)
    assert (card.disclosure.k, card.disclosure.reader, system.cost_usd) == (None, None, None)
    assert verify(card).differences == []


def test_exported_hypotheses_score_as_they_did_in_their_run(model_server, tmp_path):
    run = run_here(limit=8, judge_models=[MODEL])
    answers, _ = export(Report.of_run(database(), run), "hypotheses", tmp_path / "bm25.jsonl")
    before, after = card_of(run).systems[0], card_of(score_here(answers, MODEL)).systems[0]
    assert all(before.metrics[name] == after.metrics[name] for name in ("accuracy", "f1"))


def test_two_harnesses_answers_can_be_compared():
    answers = demo_answers(8)
    blank = [row | {"hypothesis": ""} for row in answers]
    runs = [score_here(write_lines(name, rows)) for name, rows in (("a.jsonl", answers), ("b.jsonl", blank))]
    (pair,) = combine([Report.of_run(database(), run) for run in runs]).card.comparisons
    assert (pair.a, pair.metric, pair.difference) == ("a", "f1", 0.5)


def test_a_capped_scoring_pauses_and_resumes(model_server):
    run = score_here(write_lines("a.jsonl", demo_answers(4)), MODEL, budget=0)
    assert (run.state, model_server.chats) == ("paused", [])
    assert card_of(resume_here(run, budget=1)).systems[0].metrics["accuracy"].n == 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: [], "empty|no answers"),
        (lambda rows: [*rows, rows[0]], "line 3.*answered twice"),
        (lambda rows: [*rows, {"question_id": "q9", "hypothesis": "x"}], "line 3.*no question 'q9'"),
        (lambda rows: [{"question_id": rows[0]["question_id"]}], "line 1.*hypothesis"),
        (lambda rows: [rows[0] | {"hypothesis": None}], "line 1.*hypothesis"),
        (lambda rows: [{"hypothesis": "x"}], "line 1.*question_id"),
    ],
)
def test_a_bad_file_is_named_before_anything_is_stored_or_spent(model_server, change, cause):
    with pytest.raises(InputError, match=cause):
        score_here(write_lines("a.jsonl", change(demo_answers(2))), MODEL)
    assert (list_runs(database()), model_server.chats) == ([], [])


@pytest.fixture
def kites():
    """Both users are asked about a kite, and one about a drum too."""
    asked = {"ana": {"Which kite?": "red", "Which drum?": "copper"}, "bo": {"Which kite?": "blue"}}
    conversations = [
        {
            "id": user,
            "messages": [{"text": "Hello."}],
            "questions": [{"question": q, "answer": a} for q, a in own.items()],
        }
        for user, own in asked.items()
    ]
    data = write_json("kites.json", {"conversations": conversations})
    return lambda answers: card_of(score_here(write_json("a.json", answers), benchmark="custom", data=data))


@pytest.mark.parametrize(
    ("answers", "question_id"),
    [
        ({"user_0": [{"question": "which  drum", "answer": "copper", "golden_answer": "tin"}]}, "ana#1"),
        ({"bo": [{"question": "Which kite?", "response": "blue", "answer": "red"}]}, "bo#0"),
        ([{"question_id": "bo#0", "question": "Today is Monday. Which kite?", "hypothesis": "blue"}], "bo#0"),
    ],
)
def test_an_answer_is_matched_by_its_questions_text(kites, answers, question_id):
    assert [(row.id, row.scores["f1"]) for row in kites(answers).questions] == [(question_id, 1)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (
            {"question_id": "ana#0", "question": "Which drum?", "hypothesis": "x"},
            "not that of 'ana#0'.*'ana#1'",
        ),
        ({"question": "Which kite?", "hypothesis": "x"}, r"2 questions \('ana#0', 'bo#0'\) read"),
        ({"question": "Which hat?", "hypothesis": "x"}, "no question reads 'Which hat"),
        ({"question": "Which drum?", "answer": "copper"}, "'hypothesis' is missing"),
    ],
)
def test_a_doubtful_match_is_refused(kites, row, cause):
    with pytest.raises(InputError, match=cause):
        kites([row])


def test_a_cut_answer_and_a_second_request_are_disclosed(model_server):
    model_server.reply = lambda call: "NO" if "verdict alone" in call.prompt else "Hmm."
    rows = [demo_answers(1)[0] | {"hypothesis": "word " * 5000}]
    card = card_of(score_here(write_lines("wordy.jsonl", rows), MODEL))
    assert card.systems[0].counts.wrong == 1
    assert any("only the start and the end, and wordy gave" in warning for warning in card.warnings)
    assert any("Reply with your verdict alone" in note for note in card.disclosure.notes)
    assert verify(card).differences == []


@pytest.mark.parametrize(
    ("text", "warned"), [("RateLimitError: request req_{}f", True), ("Not mentioned", False)]
)
def test_many_copies_of_one_error_message_are_warned_of(text, warned):
    rows = demo_answers(8)
    for number in range(4):
        rows[number]["hypothesis"] = text.format(number)
    card = card_of(score_here(write_lines("theirs.jsonl", rows)))
    assert any("one error message as 4 of its 8 answers" in each for each in card.warnings) == warned
