import random
from statistics import mean

import pytest

from membench.scoring.duplicates import earlier_copies
from membench.scoring.unsaid import Said
from tests.support.inventions import extracted_facts, inventions, mem0_memories


def session(name, *texts):
    turns = [
        {"id": f"{name}{at}", "speaker": "Ada", "role": "user", "text": text} for at, text in enumerate(texts)
    ]
    return {"id": name, "date": "2024-03-10T09:00:00", "turns": turns}


SAID = Said(
    [
        session(
            "a", "I moved to leeds ten years ago, from Italy.", "I have two cats, and paid 1,200 for them."
        ),
        session("b", "I ran five miles.", "Last Friday I saw Ömer.", "我有三个孩子"),
    ]
)


@pytest.mark.parametrize(
    ("text", "sources", "unsaid"),
    [
        ("Ada moved to Leeds in 2014, and is Italian.", ["a0"], []),
        ("User has 2 cats that cost $1200.", ["a"], []),
        ("Ada has two cats.", ["b0"], []),
        ("Ada saw Ömer on Friday, March 8, 2024 | When: 2024-03-08T09:00", [], []),
        ("## Key Facts\n1. Enjoys running. Favorite pets are cats (t12abcdefgh)", [], []),
        ("她有3个孩子", ["b2"], []),
        ("Ada has five cats.", ["a1"], ["five"]),
        ("Ada has five cats.", [], ["five"]),
        ("Ada moved to Leeds in 1998.", ["a0"], ["1998"]),
        ("Marcus owns a yacht in Monaco.", ["a1"], ["Marcus", "Monaco"]),
        ("Ada saw Émile.", [], ["Émile"]),
        ("", [], []),
    ],
)
def test_only_names_and_numbers_that_nobody_said_are_unsaid(text, sources, unsaid):
    assert SAID.lacks(text, sources) == unsaid


def test_any_text_can_be_checked():
    pick = random.Random(0)
    pieces = [
        "9" * 400,
        "May",
        " ",
        "\n",
        "1,",
        ".5",
        "٣",
        "²",
        "İ",
        "ſix",
        "K",
        "twenty",
        "-",
        ":",
        "Zed",
        "十",
    ]
    for _ in range(300):
        text = "".join(pick.choices(pieces, k=8))
        assert all(word in text for word in SAID.lacks(text))
        assert isinstance(Said([session("a", text)]).lacks("It was 7.", ["a"]), list)


def test_a_duplicate_has_the_same_content_words():
    memories = ["Ada loves hiking", "Ada does not love hiking", "ada LOVED the hikes.", "Ada loves sailing"]
    assert list(earlier_copies([*memories, "On 5/6", "On 6/5"], [])) == [None, None, 0, None, None, None]


def test_a_turn_may_be_kept_as_often_as_it_was_said():
    assert list(earlier_copies(["Ada: Thanks!"] * 3, ["Thanks!", "Thanks!"])) == [None, None, 0]


@pytest.mark.slow
def test_real_memories_are_seldom_flagged_and_inventions_mostly_are(shared):
    facts = extracted_facts(shared)
    assert mean(fact.flagged for fact in facts) <= 0.02
    assert mean(fact.flagged for fact in mem0_memories(shared)) <= 0.02
    assert mean(fact.flagged for its in inventions(facts[::4]).values() for fact in its) >= 0.85


def test_the_number_in_a_speakers_name_is_no_claim():
    turns = [{"id": "a", "speaker": "[phone 1]", "role": "user", "text": "I keep cats."}]
    said = Said([{"id": "s", "date": None, "turns": turns}])
    assert said.lacks("[phone 1]: I keep cats.", ["a"]) == []
    assert said.lacks("[phone 1] keeps 1 parrot.", ["a"]) == ["1"]
