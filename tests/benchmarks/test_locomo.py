import json
from collections import Counter

import pytest

from membench.benchmarks.errata import load_errata
from membench.benchmarks.locomo import BENCHMARK, NOT_MENTIONED, TEMPORAL_HINT
from membench.errors import InputError
from tests.support.samples import cases_of, locomo_record, opened, turns_of, write_json


@pytest.fixture
def real(shared):
    return opened("locomo", shared / "data/locomo/locomo10.json")


def test_the_real_file_has_its_published_counts(real):
    cases = cases_of(real)
    assert real.identity.pinned and "non-commercial" in real.identity.licence
    assert Counter(ref.category for ref in real.questions) == {
        "multi_hop": 282,
        "temporal": 321,
        "open_domain": 96,
        "single_hop": 841,
        "adversarial": 446,
    }
    assert sum(len(case.sessions) for case in cases) == 272
    turns = [turn for case in cases for turn in turns_of(case).values()]
    assert len(turns) == 5882
    assert sum("[shares " in turn["text"] for turn in turns) == 1226
    assert [session["id"] for session in cases[0].sessions] == [f"session_{n}" for n in range(1, 20)]
    assert cases[0].sessions[0]["date"] == "2023-05-08T13:56:00"


def test_the_real_files_quirks_are_mended_and_disclosed(real):
    questions = {question.id: question for case in cases_of(real) for question in case.questions}
    assert len(questions) == 1986
    assert questions["conv-26#1"].gold == "2022"
    assert questions["conv-26#37"].evidence == ("D8:6", "D9:17")
    adversarial = [question for question in questions.values() if question.category == "adversarial"]
    assert Counter((q.gold, q.unanswerable) for q in adversarial) == {
        (NOT_MENTIONED, True): 444,
        ("No", False): 2,
    }
    assert all(len(set(question.evidence)) == len(question.evidence) for question in questions.values())
    assert real.identity.notes == (
        "Evidence entries that name no turn, dropped: 3.",
        "Misspelt evidence entries mended: 6.",
    )


def test_the_audit_lists_99_faulty_golds(real, shared, home):
    errata = load_errata(BENCHMARK, real, str(shared / "data/audit/errors.json"), home)
    assert len(errata.faults) == 99
    assert errata.source == BENCHMARK.errata.url


@pytest.mark.parametrize(
    ("entry", "outcome"),
    [
        ("conv-1#1", {"conv-1#1": "Listed as faulty."}),
        ({"question_id": "locomo_0_qa0", "reason": "It is 26."}, {"conv-1#0": "It is 26."}),
        ({"id": "conv-1#0", "error_type": "WRONG_CITATION"}, {}),
        ("conv-1#7", "no question 'conv-1#7'"),
        ({"id": "conv-1#0", "question": "What is Pixel?"}, "reads differently"),
    ],
)
def test_errata_of_ones_own(home, entry, outcome):
    dataset = opened("locomo", write_json("locomo.json", [locomo_record()]))
    write_json("errata.json", [entry])
    if isinstance(outcome, dict):
        assert load_errata(BENCHMARK, dataset, "errata.json", home).faults == outcome
    else:
        with pytest.raises(InputError, match=outcome):
            load_errata(BENCHMARK, dataset, "errata.json", home)


def mirror():
    record = locomo_record()
    talk = record.pop("conversation")
    sessions = [{"date": talk[f"session_{n}_date_time"], "dialog": talk[f"session_{n}"]} for n in (1, 2)]
    return record | {"sessions": sessions}


def as_text(record):
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in record.items()}


@pytest.mark.parametrize("record", [mirror(), as_text(mirror()), as_text(locomo_record())])
def test_a_mirror_reads_as_the_official_shape_does(record):
    official = opened("locomo", write_json("official.json", [locomo_record()]))
    mirrored = opened("locomo", write_json("mirror.jsonl", [record]))
    assert cases_of(mirrored) == cases_of(official)
    assert mirrored.identity.differs_from_pin


def test_an_empty_message_is_left_out_and_counted():
    record = locomo_record()
    record["conversation"]["session_1"][1]["text"] = ""
    dataset = opened("locomo", write_json("locomo.json", [record]))
    assert dataset.case("conv-1").questions[1].evidence == ("D2:1",)
    assert "Empty messages left out: 1." in dataset.identity.notes


def test_only_temporal_questions_get_the_hint():
    for question in cases_of(opened("demo"))[0].questions:
        assert (TEMPORAL_HINT in BENCHMARK.rules.pose(question)) == (question.category == "temporal")


def test_mem0s_flat_layout_reads_as_the_official_shape_does():
    record = locomo_record()
    talk = record["conversation"]
    for message in talk["session_1"] + talk["session_2"]:
        message.pop("blip_caption", None)
    messages = [
        {"timestamp": talk[f"session_{n}_date_time"], "speaker": message["speaker"], "text": message["text"]}
        for n in (1, 2)
        for message in talk[f"session_{n}"]
    ]
    flat = {"conv-1": {"conversation": messages, "question": record["qa"]}}
    official = opened("locomo", write_json("official.json", [record]))
    assert cases_of(opened("locomo", write_json("locomo10_rag.json", flat))) == cases_of(official)


def test_evidence_may_be_objects_with_an_id():
    record = locomo_record()
    record["qa"][0]["evidence"] = [{"id": "D1:1", "text": "A quotation."}, {"dia_id": "D2:1"}]
    (case,) = cases_of(opened("locomo", write_json("locomo.json", [record])))
    assert case.questions[0].evidence == ("D1:1", "D2:1")
