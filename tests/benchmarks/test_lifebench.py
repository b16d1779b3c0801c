import pytest

from membench.benchmarks.registry import get_benchmark
from membench.errors import InputError
from tests.support.samples import cases_of, lifebench_record, opened, write_json


def test_evidence_names_records_without_their_dates():
    dataset = opened("lifebench", write_json("life.json", [lifebench_record()]))
    (case,) = cases_of(dataset)
    assert [(question.category, question.evidence) for question in case.questions] == [
        ("information_extraction", ("2025-03-01_sms1",)),
        ("nondeclarative", ("2025-03-02_agent_chat4_0", "2025-03-02_agent_chat4_1")),
        ("temporal_updating", ("2025-03-02_sms12",)),
        ("unanswerable", ()),
    ]
    assert "Evidence entries that name no turn, dropped: 1." in dataset.identity.notes
    assert dataset.identity.differs_from_pin


def test_a_letter_is_judged_as_a_choice_and_never_sought_in_text(judge):
    rules = get_benchmark("lifebench").rules
    (case,) = cases_of(opened("lifebench", write_json("life.json", [lifebench_record()])))
    for question in case.questions:
        rules.grade(question, "B", judge)
    assert judge.prompts == ["default", "default", "choice", "unanswerable"]
    assert (rules.sought_phrases(case.questions[2]), rules.score_answer(case.questions[2], "B")) == ([], {})


@pytest.mark.parametrize(
    ("benchmark", "change", "cause"),
    [
        ("lifebench", {"category": "7"}, "'7' is none of 0, 1, 2, 3, 4"),
        ("lifebench", {"question_type": ["Single_hop"]}, "LifeBench 2.0"),
        ("locomo", {}, "try --benchmark lifebench"),
    ],
)
def test_other_data_is_refused(benchmark, change, cause):
    record = lifebench_record()
    record["qa"][0] |= change
    with pytest.raises(InputError, match=cause):
        opened(benchmark, write_json("life.json", [record]))
