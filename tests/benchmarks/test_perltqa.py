import pytest

from membench.errors import InputError
from tests.support.samples import cases_of, opened, perltqa_character, turns_of, write_perltqa


def test_each_type_of_memory_resolves_and_what_does_not_is_counted():
    dataset = opened("perltqa", write_perltqa("data"))
    assert [(question.category, question.evidence) for question in dataset.questions_of("Zoë")] == [
        ("profile", ("Age",)),
        ("social_relationship", ("1_0",)),
        ("events", ("1_0_0",)),
        ("events", ()),
        ("dialogues", ("1_0_0#1",)),
    ]
    assert "References that name no memory: 1." in dataset.identity.notes


def test_a_vague_time_stays_in_the_text_and_is_not_made_a_date():
    case = opened("perltqa", write_perltqa("data")).case("Zoë")
    assert [s["date"] for s in case.sessions] == [None, None, None, "2022-05-12", "2022-05-13T10:00:00"]
    assert turns_of(case)["1_0_1"]["text"] == "(summer 2019) Zoë learnt to weld."
    assert "Zoë: Three mackerel." in turns_of(case)["1_0_0#1"]["text"]


def test_the_older_releases_lists_and_literals_read_the_same():
    character = perltqa_character()
    character["social_relationship"] = repr(character["social_relationship"])
    older = write_perltqa("older", [character]) / "perltqa_en_v2.json"
    assert cases_of(opened("perltqa", older)) == cases_of(opened("perltqa", write_perltqa("data")))


def test_a_profile_field_is_found_in_any_case():
    folder = write_perltqa("data", {"Zoë": perltqa_character() | {"profile": {"AGE": 41}}})
    assert opened("perltqa", folder).questions_of("Zoë")[0].evidence == ("AGE",)


def test_a_missing_or_unrelated_memory_file_is_named():
    folder = write_perltqa("data", {"Sam": perltqa_character()})
    with pytest.raises(InputError, match="No character"):
        opened("perltqa", folder)
    (folder / "perltmem_en_v2.json").unlink()
    with pytest.raises(InputError, match=r"no file at .*perltmem_en_v2\.json"):
        opened("perltqa", folder / "perltqa_en_v2.json")


def test_the_real_excerpt(shared):
    dataset = opened("perltqa", shared / "data/perltqa")
    (case,) = cases_of(dataset)
    assert [len(question.evidence) for question in case.questions] == [1] * 14
    assert dataset.identity.notes == ("Questions about a character who has no memory, left out: 1.",)
