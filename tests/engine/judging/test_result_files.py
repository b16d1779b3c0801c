"""The small files here are model-written imitations of each harness's layout."""

import gzip
import json
import random
from pathlib import Path

import pytest

from membench.benchmarks.reading import decoding, unpacking
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.registry import open_dataset
from membench.engine.judging.answer_files import AnswerRow, read_answer_file
from membench.engine.judging.import_verdicts import import_verdicts
from membench.engine.judging.matching import KnownQuestion, match_questions
from membench.errors import InputError
from membench.reports.compare.verify import verify
from membench.reports.listing import list_summaries
from membench.reports.render import sections
from membench.settings import load_settings
from membench.spec import RunSpec
from tests.support.engine import MODEL, card_of, database, resume_here
from tests.support.judging import field, score_here, write_lines
from tests.support.pages import open_app, text_of
from tests.support.samples import write_json

ASKED = [("Which kite?", "red", "red", True), ("Which drum?", "tin", "a drum", True)]
ASKED += [("Which hat?", "felt", "straw", False)]


def rows(*names, verdict=lambda right: right, ids=None):
    return [
        dict(zip(names, (question, gold, answer, verdict(right)), strict=True))
        | ({ids[0]: ids[1].format(at)} if ids else {})
        for at, (question, gold, answer, right) in enumerate(ASKED)
    ]


ZEP = rows("question", "golden_answer", "answer", "grade")
LAYOUTS = {
    "zep": {"locomo_experiment_user_0": ZEP},
    "mem0": {"0": rows("question", "answer", "response", "llm_score", verdict=int)},
    "amb": {
        "correct": 2,
        "run_name": "acme",
        "results": rows("query", "gold_answers", "answer", "correct", ids=("query_id", "ana_q{}")),
        "judge_llm": "their:judge",
    },
    "memorybench": {
        "summary": {"correctCount": 2},
        "evaluations": rows(
            *("question", "groundTruth", "hypothesis", "label"),
            verdict=lambda right: "correct" if right else "incorrect",
            ids=("questionId", "ana-q{}"),
        ),
    },
    "audit": {
        "detailed_results": {
            "user_0": rows(
                *("question", "golden_answer", "generated_answer", "llm_judgments"),
                verdict=lambda right: {"judgment_1": not right, "judgment_2": right, "judgment_3": right},
                ids=("question_id", "locomo_0_qa{}"),
            )
        }
    },
}


def packed(content, name="theirs.json.gz"):
    Path(name).write_bytes(gzip.compress(json.dumps(content).encode()))
    return Path(name)


def scored(path, judge=None, **fields):
    questions = [{"question": question, "answer": gold} for question, gold, _, _ in ASKED]
    case = {"id": "ana", "messages": [{"text": "Hello."}], "questions": questions}
    data = write_json("data.json", {"conversations": [case]})
    return score_here(path, judge, benchmark="custom", data=data, **fields)


@pytest.mark.parametrize("harness", LAYOUTS)
def test_a_result_files_own_verdicts_are_an_imported_pass(harness):
    card = card_of(scored(packed(LAYOUTS[harness])))
    assert [(row.answer, row.outcome) for row in card.questions] == [
        *(("red", "correct"), ("a drum", "correct"), ("straw", "wrong"))
    ]
    assert (card.judging.source, card.run.scored) == ("imported", False)
    named = ("acme-theirs", "their:judge") if harness == "amb" else ("theirs", "Imported verdicts")
    assert (card.systems[0].name, card.judging.identity) == named


@pytest.mark.slow
def test_a_second_judge_shows_how_many_survive_even_after_a_pause(model_server):
    model_server.reply = lambda call: "NO" if "drum" in field(call, "Question") else "YES"
    run = scored(packed(LAYOUTS["zep"]), MODEL, budget=0)
    assert sections.survival(card_of(run)).rows[0][1:] == ["2", "0", "0", "2"]
    card = card_of(resume_here(run, budget=1))
    assert [each.source for each in card.disclosure.judges] == ["imported", "judge"]
    assert sections.survival(card).rows[0][1:] == ["2", "1 (50.0%)", "1", "0"]
    assert (card.run.pass_number, verify(card).differences) == (2, [])
    assert "Imported as correct" in text_of(open_app("Judge", run=run.id))
    card.passes[1].survival.survived = 2
    assert not verify(card).ok


def test_one_unjudged_answer_does_not_leave_a_files_own_verdicts_as_the_result(model_server):
    model_server.reply = lambda call: "Hmm." if "hat" in field(call, "Question").split()[-1] else "NO"
    card = card_of(scored(packed(LAYOUTS["zep"]), MODEL))
    assert [row.outcome for row in card.questions] == ["wrong", "wrong", "unjudged"]
    assert (card.judging.source, verify(card).differences) == ("judge", [])
    assert list_summaries(database())[0]["coverage"] == card.coverage == "partial"


def test_a_judge_that_gives_no_verdict_leaves_a_files_own_in_place(model_server):
    model_server.reply = lambda call: "Hmm."
    assert card_of(scored(packed(LAYOUTS["zep"]), MODEL)).judging.source == "imported"


def test_what_matches_nothing_is_counted_and_an_unclear_verdict_is_not_wrong():
    own = [ZEP[0], ZEP[1] | {"grade": None}, ZEP[2] | {"question": "Which boat?"}]
    card = card_of(scored(write_json("a.json", {"user": own})))
    assert [row.outcome for row in card.questions] == ["correct", "unjudged"]
    assert "answers to 2 of 3 questions (1 more in the file matched none)" in card.coverage_reasons
    assert any("1 of the file's 3 answers" in note and "boat" in note for note in card.disclosure.notes)


def test_a_harnesss_verdicts_are_never_official(shared):
    data = shared / "data/longmemeval/oracle_2_upstream_format.json"
    ids = [row["question_id"] for row in json.loads(data.read_text(encoding="utf-8"))]
    path = packed({"results": [{"query_id": each, "hypothesis": "x", "correct": True} for each in ids]})
    run = score_here(path, benchmark="longmemeval", data=data)
    import_verdicts(database(), run, [path])
    assert [each.source for each in card_of(run).disclosure.judges] == ["imported", "imported"]


@pytest.mark.slow
def test_the_audits_ids_and_its_texts_alone_name_the_same_questions(shared):
    spec = RunSpec(benchmark="locomo", adapters=["bm25"], data=shared / "data/locomo/locomo10.json")
    dataset = open_dataset(spec, load_settings().home)
    cases = list(dict.fromkeys(ref.case for ref in dataset.questions))
    known = [KnownQuestion(q.id, case, q.text, q.gold) for case in cases for q in dataset.questions_of(case)]
    own = read_answer_file(shared / "data/audit/locomo_judged_fullcontext_gpt-4o-mini_short.json").rows
    numbers = [row.question_id.removeprefix("locomo_").split("_qa") for row in own]
    expected = [f"{cases[int(case)]}#{index}" for case, index in numbers]
    assert len(expected) == 1540
    assert list(match_questions(own, known).rows) == expected
    assert list(match_questions([row._replace(question_id="") for row in own], known).rows) == expected


KNOWN = [
    KnownQuestion(f"{case}#{at}", case, text, gold)
    for case, asked in {"a": ["Px", "Q1", "Rx", "Q1", "Sx", "T1", "T2"], "b": ["T1", "Ux", "Vx"]}.items()
    for at, (text, gold) in enumerate(asked)
]


def matched(*texts, case="", question_id="", **fields):
    own = [AnswerRow(Record(fields, "row"), question_id, text, case) for text in texts]
    return list(match_questions(own, KNOWN).rows)


def test_a_repeated_text_is_settled_by_case_gold_number_or_order():
    assert matched("T", case="b") == ["b#0"]
    assert matched("V", "U", "T", case="user_1")[-1] == "b#0"
    assert matched("T", gold=2) == ["a#6"]
    assert matched("Q", question_id="a-q3") == ["a#3"]
    assert matched("P", "R", "Q", "S")[2] == "a#3"
    assert matched("P", "U", case="a") == ["a#0"]
    for seed in range(20):
        assert sorted(matched(*random.Random(seed).sample("PQRQ", 4))) == ["a#0", "a#1", "a#2", "a#3"]


@pytest.mark.parametrize("texts", ["Q", "SQP", "PQS", "TTT", "QQQ"])
def test_what_stays_ambiguous_is_refused(texts):
    with pytest.raises(InputError, match="does not say which"):
        matched(*texts)


def test_a_result_file_may_be_larger_than_any_one_record(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_RECORD_CHARACTERS", 2000)
    file = read_answer_file(packed({"results": [row | {"context": "x" * 1000} for row in ZEP]}))
    assert [(row.hypothesis, row.record.get("context")) for row in file.rows][2] == ("straw", None)


def test_gzip_is_bounded_and_errors_name_the_users_file(monkeypatch):
    monkeypatch.setattr(unpacking, "_ALWAYS_ALLOWED_BYTES", 1000)
    Path("cut.gz").write_bytes(packed(ZEP).read_bytes()[:-20])
    causes = {
        packed(" " * 3_000_000, "big.gz"): r"^big\.gz unpacks to more than",
        Path("cut.gz"): r"^cut\.gz is not a readable gzip",
        packed({"results": [{"x": 1}]}, "odd.gz"): r"^odd\.gz, line 1.*'question_id' is missing",
        packed({"results": []}, "none.gz"): r"^none\.gz",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_answer_file(path)


def test_plain_rows_that_hold_lists_are_no_result_file():
    lines = [{"results": [{"text": "hit"}], "question_id": name, "hypothesis": "x"} for name in "ab"]
    file = read_answer_file(write_lines("a.jsonl", lines))
    assert ([row.question_id for row in file.rows], file.from_harness) == (["a", "b"], False)


def test_mem0s_current_files_are_read_at_one_cutoff_and_a_merge_is_disclosed():
    def row(question, *verdicts):
        results = {
            cutoff: {"judgment": verdict, "generated_answer": cutoff}
            for cutoff, verdict in zip(("top_50", "top_200"), verdicts, strict=False)
        }
        return {"question_id": "conv0_q0", "question": question["question"], "cutoff_results": results}

    metadata = {"judge_model": "theirs", "merged_from_questions": "conv0_q0,conv0_q1"}
    rows = [row(ZEP[0], "WRONG", "PASS"), row(ZEP[1], "CORRECT", "ERROR"), row(ZEP[2], "CORRECT")]
    card = card_of(scored(write_json("a.json", {"metadata": metadata, "evaluations": rows})))
    assert [(each.answer, each.outcome) for each in card.questions] == [
        ("top_200", "correct"),
        ("top_200", "unjudged"),
    ]
    assert card.judging.identity == "theirs"
    for said in ("merges reruns of 2 of", "at 2 cutoffs", "no result at top_200 in 1 of"):
        assert any(said in warning for warning in card.warnings)
