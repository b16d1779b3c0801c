"""The test of content serves every shape of memory, and resists words that only happen to be there."""

import json
import random
import re
from collections import Counter

import pytest

from membench.benchmarks.registry import open_dataset
from membench.records import Case, Question
from membench.scoring.content import ContentTest
from membench.scoring.text import words_of
from membench.settings import load_settings
from membench.spec import RunSpec

TURNS = {
    "floor": "Busy week! The studio opens soon. I chose Marley flooring since it grips well. Wish me luck.",
    "hall": "Bob Marley was playing while the builders laid a carpet in the hall.",
    "race": "I ran the charity race last week.",
    "cat": "We adopted a cat and named her Luna.",
    "dog": "Our second pet is a beagle named Oliver.",
    "first": "I live in Leeds.",
    "second": "I live in Ghent now.",
    "third": "I am back home in Leeds.",
    "zh": "我上个月搬到了杭州，现在住在西湖旁边。",
}
FLOOR = Question("q", "What did Jon choose for his studio?", "", "Marley flooring", ("floor",))


def content_test():
    turns = [{"id": id_, "speaker": "Jon", "role": "user", "text": text} for id_, text in TURNS.items()]
    return ContentTest(Case("c", [{"id": "s", "date": None, "turns": turns}], []))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"Jon: {TURNS['floor']}", True),
        ("Jon: I chose Marley flooring since it grips well.", True),
        ("\n".join(TURNS.values()), True),
        ("Jon picked a Marley floor for his studio, because of its grip", True),
        ("Jon: The studio opens soon.", False),
        ("Jon: content unavailable", False),
        ("Jon: Busy week! The studio opens soon. I chose Marley", False),
        ("Marley Street has a flooring shop, a bakery, two banks, a chemist and a library.", False),
    ],
)
def test_a_text_of_any_shape_is_found_only_with_the_answer_in_its_setting(text, found):
    assert content_test().sought(FLOOR).found_in([text]) is found


def test_a_speaker_may_be_called_the_user():
    turn = {
        "id": "t",
        "speaker": "Noor",
        "role": "user",
        "text": "The migration is done. It is in PostgreSQL.",
    }
    question = Question("q", "Which database does the app use now?", "", "PostgreSQL", ("t",))
    sought = ContentTest(Case("c", [{"id": "s", "date": None, "turns": [turn]}], [])).sought(question)
    memory = (
        "User (Noor) has successfully completed the database migration from MySQL to PostgreSQL by today."
    )
    assert sought.found_in([memory])


def test_every_turn_s_part_is_needed_and_the_first_sufficient_rank_is_given():
    sought = content_test().sought(
        Question("q", "What are the pets named?", "", "Luna, Oliver", ("cat", "dog"))
    )
    assert sought.found_at([TURNS["cat"], TURNS["race"], TURNS["dog"], TURNS["dog"]]) == 3
    assert sought.found_at([TURNS["cat"]]) is None


@pytest.mark.parametrize(
    "question",
    [
        Question("q", "When did Jon run the race?", "", "The week before 9 June 2023", ("race",)),
        Question("q", "Did Jon run a race?", "", "Yes", ("race",)),
        Question("q", "What did Jon choose?", "", "Marley flooring"),
        Question("q", "What did Jon choose?", "", "Marley flooring", ("floor",), unanswerable=True),
    ],
)
def test_it_does_not_speak_where_words_cannot_tell(question):
    assert content_test().sought(question) is None


def test_a_marked_session_stands_for_the_turns_that_hold_the_answer():
    sought = content_test().sought(Question("q", FLOOR.text, "", FLOOR.gold, evidence_sessions=("s",)))
    assert [piece.turn["id"] for piece in sought.pieces] == ["floor"]


def test_a_value_that_came_back_is_not_found_in_its_first_statement():
    question = Question("q", "Where does Jon live?", "", "Leeds", ("third",), outdated=("second",))
    test = content_test()
    assert test.sought(question).found_in([TURNS["third"]])
    assert not test.sought(question).found_in([TURNS["first"], TURNS["second"]])
    assert [value.found_in(["Jon lives in Ghent"]) for value in test.outdated(question)] == [True]


def test_chinese_is_found_in_other_words():
    sought = content_test().sought(Question("q", "他搬到了哪个城市", "", "杭州", ("zh",)))
    assert sought.found_in(["用户上个月搬到杭州"])
    assert not sought.found_in(["用户上个月搬家了", "朋友推荐杭州的龙井茶很好喝"])


def test_a_list_of_every_word_said_finds_nothing(shared):
    case = locomo_case(shared, "conv-26")
    said = [
        *dict.fromkeys(w for each in case.sessions for turn in each["turns"] for w in words_of(turn["text"]))
    ]
    lists = [" ".join(words) for words in (said, sorted(said), random.Random(0).sample(said, len(said)))]
    told = [*filter(None, map(ContentTest(case).sought, case.questions))]
    assert len(told) > 80
    assert not any(sought.found_in(lists) for sought in told)


def test_it_agrees_with_the_judge_on_recorded_answers_for_each_system(shared):
    case = locomo_case(shared, "conv-30")
    test, questions = ContentTest(case), {question.id: question for question in case.questions}
    told, agreed = Counter(), Counter()
    lines = (shared / "data/recorded/answers-conv-30.jsonl").read_text(encoding="utf-8").splitlines()
    for row in map(json.loads, lines):
        if sought := test.sought(questions[row["id"]]):
            hits = re.split(r"^\[\d+\] (?:\(\S+\) )?", row["context"], flags=re.M)
            told[row["system"]] += 1
            agreed[row["system"]] += sought.found_in(hits) == (row["outcome"] == "correct")
    assert len(told) == 3
    assert all(agreed[system] >= 0.85 * count >= 12 for system, count in told.items()), (agreed, told)


def locomo_case(shared, case_id):
    spec = RunSpec(benchmark="locomo", adapters=["bm25"], data=shared / "data/locomo/locomo10.json")
    return open_dataset(spec, load_settings().home).case(case_id)
