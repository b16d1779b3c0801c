"""Tables made by running the upstream scorers. LoCoMo's F1 table is checked in tests/scoring."""

import json

import pytest

from membench.benchmarks.beam.rules import align, score_ordering
from membench.benchmarks.longmemeval.rules import score_ranking, score_turns_as_sessions
from membench.benchmarks.longmemeval_v2.checks import final_answer, is_unknown, parse_check
from membench.benchmarks.longmemeval_v2.rules import REFERENCE, OperatingPoint, lafs, lafs_gain


def longmemeval_retrieval(mode, k, corpus_ids, correct_ids, ranking):
    ranked = [corpus_ids[position] for position in ranking]
    if mode == "turn2session":
        return score_turns_as_sessions(ranked, correct_ids, k, lambda turn: turn.rpartition("_")[0])._asdict()
    return score_ranking(ranked, correct_ids, k, sum(name in correct_ids for name in corpus_ids))._asdict()


def beam_event_ordering(reference, response_lines):
    scores = score_ordering(reference, align(reference, response_lines, str.__eq__))
    return scores._asdict() | {"final_score": scores.tau_norm and scores.tau_norm * scores.f1}


def longmemeval_v2_eval(eval_function, answer, response):
    parsed = final_answer(response)
    correct = parse_check(eval_function).passes(response, answer)
    return {"parsed": parsed, "is_unknown": is_unknown(parsed), "correct": correct}


def longmemeval_v2_lafs(tier, points):
    ours = [OperatingPoint("ours", point["accuracy"] / 100, point["latency_s"]) for point in points]
    return {
        "reference_lafs": 100 * lafs(REFERENCE[tier]),
        "submission_lafs": 100 * lafs([*REFERENCE[tier], *ours]),
        "lafs_gain": 100 * lafs_gain(tier, ours),
    }


@pytest.mark.parametrize(
    "score", [longmemeval_retrieval, beam_event_ordering, longmemeval_v2_eval, longmemeval_v2_lafs]
)
def test_every_row_matches(shared, score):
    table = json.loads((shared / "golden" / f"{score.__name__}.json").read_text(encoding="utf-8"))
    assert len(table["cases"]) == table["meta"]["count"] > 0
    for case in table["cases"]:
        expected = pytest.approx(case["expected"], abs=table["meta"]["tolerance"])
        assert score(**case["input"]) == expected, case["id"]
