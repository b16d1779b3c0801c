from membench.benchmarks.registry import get_benchmark
from membench.records import Question
from membench.scoring.own_answers import score_own_answer


def scores(gold, answer):
    question = Question("q", "Which?", "any", gold)
    return score_own_answer(get_benchmark("lifebench").rules, question, answer, 100, leaked=False)


def test_an_own_answer_is_matched_only_where_retrieved_text_would_be():
    assert scores("B", "A, B, C or D") == {}
    assert scores("a red kite", "It was a red kite.")["lexical_match"] == 1
