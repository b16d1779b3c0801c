import pytest

from membench.benchmarks.registry import get_benchmark
from membench.errors import InputError
from tests.support.samples import cases_of, convomem_record, opened, write_convomem, write_json


def test_the_folder_decides_how_an_answer_is_judged(judge):
    asked = {}
    judge.decide = lambda fields: asked.setdefault(judge.prompts[-1], fields["question"]) and 1
    questions = [case.questions[0] for case in cases_of(opened("convomem", write_convomem("data")))]
    for question in questions:
        get_benchmark("convomem").rules.grade(question, "Green", judge)
    assert {question.category: prompt for question, prompt in zip(questions, judge.prompts, strict=True)} == {
        "abstention": "abstention",
        "assistant_facts": "default",
        "changing": "default",
        "implicit_connection": "rubric",
        "preference": "rubric",
        "user": "user_fact",
    }
    assert [prompt for prompt, text in asked.items() if "painted" in text] == ["user_fact"]


def test_evidence_is_sought_in_the_questions_own_conversations():
    record = convomem_record()
    record["conversations"][0]["messages"].append(record["evidenceItems"][0]["message_evidences"][0])
    record["evidenceItems"][0]["message_evidences"].append({"speaker": "User", "text": "Never said."})
    dataset = opened("convomem", write_json("batch.json", [record]), files_category="changing")
    (question,) = cases_of(dataset)[0].questions
    assert (question.id, question.evidence) == ("changing-batch-0#0", ("c2:1",))
    assert question.evidence_sessions == ("c2",)
    assert "Evidence messages found in no turn, dropped: 1." in dataset.identity.notes


def test_the_same_file_in_another_folder_is_other_data():
    one, other = (
        opened("convomem", write_json(f"{name}_evidence/batch.json", [convomem_record()]))
        for name in ("user", "preference")
    )
    assert (one.questions[0].category, other.questions[0].category) == ("user", "preference")


def test_histories_are_chosen_by_size():
    small = convomem_record()
    del small["conversations"][0]
    data = write_json("user_evidence/1_evidence/batch.json", [convomem_record(), small])
    assert [ref.case for ref in opened("convomem", data, context_size="1").questions] == ["user-1-batch-1"]
    with pytest.raises(InputError, match="The sizes are: 1, 2"):
        opened("convomem", data, context_size="50")


def test_a_category_is_never_guessed():
    with pytest.raises(InputError, match="Set the option files_category"):
        opened("convomem", write_json("batch.json", [convomem_record()]))
