import pytest

from membench.errors import InputError
from tests.support.samples import cases_of, locomo_record, opened, write_json

MESSAGES = [{"id": "7", "role": "user", "content": "My kite is yellow."}]
QUESTION = {"question": "What colour is the kite?", "answer": "yellow"}


def test_beam_keeps_the_file_order_of_a_misdated_chat(shared):
    dataset = opened("beam", shared / "cases/beam-misdated/1")
    assert [session["id"] for session in cases_of(dataset)[0].sessions] == ["batch_1", "batch_2", "batch_3"]
    assert any("kept in file order: 1" in note for note in dataset.identity.notes)


@pytest.mark.parametrize("evidence", [[{"type": "note", "id": "7"}], {"message_id": 7}, ["7", {"id": "7"}]])
def test_evidence_may_be_objects_with_an_id(evidence):
    data = {"messages": MESSAGES, "questions": [QUESTION | {"evidence": evidence}]}
    (case,) = cases_of(opened("custom", write_json("data.json", data)))
    assert case.questions[0].evidence == ("7",)


@pytest.mark.parametrize("history", [{"conversations": [{"messages": MESSAGES}]}, {"messages": MESSAGES}])
def test_questions_under_an_unknown_key_are_named_with_a_remedy_that_works(history):
    with pytest.raises(InputError, match=r"'evidenceItems'.* Rename it to 'questions'\.$"):
        opened("custom", write_json("data.json", {"evidenceItems": [QUESTION]} | history))
    assert len(opened("custom", write_json("data.json", {"questions": [QUESTION]} | history)).questions) == 1


def test_unread_questions_beside_others_are_noted():
    data = {"messages": MESSAGES, "questions": [QUESTION], "drafts": [QUESTION] * 2}
    assert "Questions left out for being under 'drafts', not 'questions': 2." in (
        opened("custom", write_json("data.json", data)).identity.notes
    )


@pytest.mark.parametrize("benchmark", ["custom", "longmemeval", "demo"])
def test_a_benchmark_that_refuses_the_file_too_is_not_advised(benchmark):
    with pytest.raises(InputError) as caught:
        opened(benchmark, write_json("data.json", [{"speaker_a": "Ana", "sessions": 3}]))
    assert "--benchmark" not in str(caught.value)


def test_advice_names_the_flags_that_must_go():
    with pytest.raises(InputError, match="try --benchmark locomo, without --variant"):
        opened("longmemeval", write_json("data.json", [locomo_record()]), "oracle")
