import json

import pytest

from membench.benchmarks.longmemeval import BENCHMARK
from membench.errors import InputError
from membench.records import Retrieval
from membench.scoring.metrics import METRICS
from membench.scoring.rules import Totals
from tests.support.samples import cases_of, longmemeval_record, opened, turns_of, write_json

RULES = BENCHMARK.rules


def dataset_of(*records, **options):
    return opened("longmemeval", write_json("lme.json", list(records)), **options)


def scores_for(record, *turns):
    (case,) = cases_of(dataset_of(record))
    sessions = [(turn.rpartition("_")[0],) for turn in turns]
    return RULES.score_retrieval(case.questions[0], case, Retrieval([], "turn", list(turns), sessions, 10))


def test_a_history_is_sorted_and_the_question_keeps_its_date():
    (case,) = cases_of(dataset_of(longmemeval_record()))
    assert [session["id"] for session in case.sessions] == ["garden", "answer_cafe", "later"]
    (question,) = case.questions
    assert (question.gold, question.asked_at) == ("24", "2023-05-30T23:40:00")
    assert (question.evidence, question.evidence_sessions) == (("answer_cafe_1",), ("answer_cafe",))


def test_dropping_future_sessions_is_a_disclosed_option():
    dataset = dataset_of(longmemeval_record(), drop_future="True")
    assert [session["id"] for session in dataset.case("q1").sessions] == ["garden", "answer_cafe"]
    assert dataset.identity.options == {"drop_future": "true"}
    assert "Sessions dated after their question, dropped: 1." in dataset.identity.notes


def test_both_denominators_are_stated():
    records = [
        longmemeval_record(),
        longmemeval_record("q2_abs"),
        longmemeval_record("q3", marked="assistant"),
    ]
    note = dataset_of(*records).identity.notes[0]
    assert all(part in note for part in ("3 questions, 2 are", "the 1 of those", "470", "419"))


def test_remes_revision_is_a_data_set_apart():
    identity = opened("longmemeval", write_json("lme.json", [longmemeval_record()]), "reme").identity
    assert (identity.variant, identity.pinned) == ("reme", False)
    assert "do not compare" in identity.notes[0]


def test_the_official_ndcg_is_named_apart_and_ties_the_first_two_ranks():
    scores = scores_for(longmemeval_record(), "garden_1", "answer_cafe_1")
    assert scores["turn_ndcg_any"] == scores["session_ndcg_any"] == 1
    assert scores["ndcg_at_k"] == pytest.approx(0.6309, abs=1e-4)
    assert scores["mrr"] == scores["session_mrr"] == 0.5
    assert scores.keys() <= METRICS.keys()


def test_another_turn_of_the_gold_session_earns_session_recall_only():
    scores = scores_for(longmemeval_record(), "answer_cafe_2")
    assert (scores["session_recall_all"], scores["turn_recall_any"]) == (1, 0)


def test_abstentions_have_no_retrieval_figures_and_assistant_evidence_no_user_ones():
    assert scores_for(longmemeval_record("q_abs"), "answer_cafe_1") == {}
    scores = scores_for(longmemeval_record(marked="assistant"), "answer_cafe_2")
    assert scores["turn_recall_all"] == 1
    assert not any(name.startswith("user_") for name in scores)


@pytest.mark.parametrize(
    ("question_id", "kind", "prompt"),
    [
        ("q", "single-session-user", "default"),
        ("q", "single-session-assistant", "default"),
        ("q", "multi-session", "default"),
        ("q", "temporal-reasoning", "temporal"),
        ("q", "knowledge-update", "knowledge_update"),
        ("q", "single-session-preference", "preference"),
        ("q_abs", "temporal-reasoning", "abstention"),
    ],
)
def test_each_type_has_its_judging_rule(judge, question_id, kind, prompt):
    (question,) = dataset_of(longmemeval_record(question_id, kind)).questions_of(question_id)
    grade = RULES.grade(question, "24", judge)
    assert judge.prompts == [prompt] and prompt in RULES.judge_prompts
    assert ("abstention_accuracy" in grade.scores) == (prompt == "abstention")


def test_the_mean_of_types_weighs_each_type_the_same():
    totals = Totals("s", 0.9, {"multi-session": 1.0, "knowledge-update": 0.5}, None)
    assert RULES.derived_metrics(totals) == {"type_averaged_accuracy": 0.75}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"haystack_dates": ["2023/05/20 (Sat) 02:21"]}, "as many of each"),
        ({"question_type": "trivia"}, "'trivia' is none of"),
        ({"question_date": "01/02/2023"}, "ambiguous"),
        ({"answer": None}, "'answer' is empty"),
    ],
)
def test_a_broken_record_is_named(change, cause):
    with pytest.raises(InputError, match=rf"lme\.json, line \d+ \(record 2\).*{cause}"):
        dataset_of(longmemeval_record(), longmemeval_record("q2") | change)


def test_real_histories_lose_no_message_and_no_mark(shared):
    path = shared / "data/longmemeval/s_sample_part5.json"
    dataset = opened("longmemeval", path)
    assert "Repeated session ids told apart by a ~ suffix: 1." in dataset.identity.notes
    for record, case in zip(json.loads(path.read_bytes()), cases_of(dataset), strict=True):
        messages = [m for session in record["haystack_sessions"] for m in session if m["content"].strip()]
        turns, dates = turns_of(case), [session["date"] for session in case.sessions]
        assert len(turns) == len(messages) and dates == sorted(dates)
        marked = [message["content"].strip() for message in messages if message.get("has_answer")]
        assert [turns[turn]["text"] for turn in case.questions[0].evidence] == marked


def test_the_419_convention_leaves_out_51_real_questions(shared):
    dataset = opened("longmemeval", shared / "data/longmemeval/evidence_turns_single_session.json")
    questions = [case.questions[0] for case in cases_of(dataset)]
    left_out = [q.category for q in questions if not q.unanswerable and not q.details["user_evidence"]]
    assert left_out == ["single-session-assistant"] * 51
