import json
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.scoring.text import final_answer, lexical_match, locomo_f1, token_f1, words_of


def test_f1_matches_the_official_scorer(shared):
    cases = json.loads((shared / "golden/locomo_f1.json").read_text(encoding="utf-8"))["cases"]
    assert len(cases) == 203
    for case in cases:
        given = case["input"]
        gold = "" if given["gold"] is None else str(given["gold"])
        score = locomo_f1(given["prediction"], gold, given["category"])
        assert score == pytest.approx(case["expected"]["score"], abs=1e-9), case["id"]


def test_f1_of_a_whole_published_run(shared):
    path = shared / "data/audit/locomo_judged_fullcontext_gpt-4o-mini_short.json"
    groups = json.loads(path.read_text(encoding="utf-8"))["detailed_results"].values()
    scores = [
        locomo_f1(row["generated_answer"], str(row["golden_answer"]), int(row["category"]))
        for rows in groups
        for row in rows
    ]
    assert (len(scores), round(fmean(scores), 6)) == (1540, 0.522399)


@given(st.text(), st.text())
def test_f1_is_a_symmetric_fraction(a, b):
    assert 0 <= token_f1(a, b) == token_f1(b, a) <= 1


@pytest.mark.parametrize(
    ("gold", "text", "expected"),
    [
        ("7 May 2023", "It was on 7 may, 2023.", True),
        ("7 May 2023", "It was on 17 May 2023.", False),
        ("art", "a party to start", False),
        ("art", "a party for ART's sake", True),
        ("red car", "a red bus and a car", False),
        ("red car", "red red\ncar", True),
        ("Café", "the cafe\u0301 nearby", True),
        ("北京", "我住在北京市", True),
        ("2023", "在2023年", True),
        ("5 mg", "My dose is 2.5 mg.", False),
        ("18", "It is -18 inside.", False),
        ("C++", "I write C# at work.", False),
        ("1200 euros", "The deposit was 1,200 euros.", True),
        ("दिल", "मेरा कुत्ता दिल्ली में है", False),
        ("서울", "저는 서울에서 살아요", True),
        ("", "anything", False),
        ("?!", "?!", False),
    ],
)
def test_lexical_match_is_on_word_boundaries(gold, text, expected):
    assert lexical_match(gold, text) is expected


@given(st.text("ab1 ,.-+京", max_size=5), st.text("ab1 ,.-+京", max_size=30))
def test_lexical_match_equals_the_slow_way(gold, text):
    wanted, words = (" ".join(words_of(value)) for value in (gold, text))
    assert lexical_match(gold, text) == (bool(wanted) and f" {wanted} " in f" {words} ")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Memory 2 says so.\nAnswer: 7 May 2023", "7 May 2023"),
        ("Answer: Oslo\nBut it changed.\n**Final answer:** Bergen", "Bergen"),
        ("She moved. Answer: Bergen", "Bergen"),
        ("Answer:\n- tea\n- cake", "- tea\n- cake"),
        ("Bergen", "Bergen"),
        ("Her answer: no", "Her answer: no"),
    ],
)
def test_final_answer(reply, expected):
    assert final_answer(reply) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's -18, not 2.5 or .5.", "it s -18 not 2.5 or .5"),
        ("pages 10-12 of 2023-05-07", "pages 10 12 of 2023 05 07"),
        ("C++, C# and a B- in e-mail", "c++ c# and a b- in e mail"),
        ("$1,200 is 2,5% of 1,2,3", "$ 1200 is 2.5 % of 1 2 3"),
        ("„Straße“ −3 €", "strasse -3 €"),
        ("気温は-３度、ok", "気 温 は -3 度 ok"),
        ("दिल्ली में १२ कुत्ते।", "दिल्ली में 12 कुत्ते"),
    ],
)
def test_words_keep_signs_decimal_points_symbols_and_marks(text, words):
    assert words_of(text) == words.split()


@given(st.text("aB1 ,.-+#$_'(", max_size=20))
def test_english_is_split_alike_beside_other_letters(text):
    assert words_of(f"{text} é") == [*words_of(text), "é"]
