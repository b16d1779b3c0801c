from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.benchmarks.locomo import BENCHMARK, CATEGORY_IDS
from membench.benchmarks.protocol import QuestionRef
from membench.benchmarks.sampling import select, stratified
from membench.errors import InputError
from membench.spec import RunSpec

LOCOMO_SIZES = (282, 321, 96, 841, 446)
SIZES = st.lists(st.integers(1, 60), min_size=1, max_size=5)
SEEDS = st.integers(0, 2**53)


def refs(sizes):
    categories = [name for name, size in zip(CATEGORY_IDS, sizes, strict=False) for _ in range(size)]
    return [QuestionRef(f"q{at}", f"case-{at % 10}", name) for at, name in enumerate(categories)]


def selected(repeat=0, **fields):
    spec = RunSpec(benchmark="locomo", adapters=["bm25"], **fields)
    return select(BENCHMARK, SimpleNamespace(questions=refs(LOCOMO_SIZES)), spec, repeat)


def cases_in(selection):
    return {ref.case for ref in selection.questions}


@given(SIZES, SEEDS, st.data())
def test_a_sample_is_in_proportion_and_inside_every_larger_one(sizes, seed, data):
    questions = refs(sizes)
    limit = data.draw(st.integers(1, len(questions)))
    sample = stratified(questions, limit, seed)
    assert len(set(sample)) == limit
    assert set(sample) <= set(stratified(questions, limit + 1, seed))
    counts = Counter(ref.category for ref in sample)
    for name, size in zip(CATEGORY_IDS, sizes, strict=False):
        assert abs(counts[name] - limit * size / len(questions)) < 1.5


@given(SIZES, SEEDS, st.randoms())
def test_the_order_of_the_file_has_no_say(sizes, seed, random):
    questions = refs(sizes)
    shuffled = random.sample(questions, len(questions))
    assert set(stratified(shuffled, 7, seed)) == set(stratified(questions, 7, seed))


def test_every_question_is_drawn_about_as_often():
    questions = refs([20, 20])
    draws = Counter(ref for seed in range(400) for ref in stratified(questions, 10, seed))
    assert len(draws) == 40 and all(70 < count < 130 for count in draws.values())


def test_a_limit_counts_questions_of_the_standard_categories():
    selection = selected(limit=50)
    counts = Counter(ref.category for ref in selection.questions)
    assert counts == {"multi_hop": 9, "temporal": 10, "open_domain": 3, "single_hop": 28}
    assert selection.narrowed == ["a limit: 50 of 1,540 questions"]
    assert len(cases_in(selection)) > 5
    assert selection != selected(limit=50, seed=1)


@pytest.mark.parametrize("fields", [{}, {"limit": 1540}, {"max_cases": 10}, {"categories": [1, 2, 3, 4, 5]}])
def test_the_whole_standard_set_is_not_narrowed(fields):
    selection = selected(**fields)
    assert len(selection.questions) >= 1540 and not selection.narrowed


def test_filters():
    assert selected(categories=["2", "Multi-Hop"]).categories == ["multi_hop", "temporal"]
    assert cases_in(selected(cases=["case-3", "case-4"])) == {"case-3", "case-4"}
    assert cases_in(selected(start=8)) == {"case-8", "case-9"}
    assert cases_in(selected(max_cases=2)) < cases_in(selected(max_cases=3))
    assert all(selected(**f).narrowed for f in ({"start": 1}, {"max_cases": 9}, {"categories": [1]}))


def test_repeats_share_a_sample_unless_resampled():
    assert selected(1, limit=20) == selected(0, limit=20)
    assert selected(1, limit=20, resample=True) == selected(limit=20, seed=1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"categories": ["6"]}, r"no category '6'.*multi_hop \(1\)"),
        ({"cases": ["conv-26"]}, "no case 'conv-26'.*case-0"),
        ({"start": 10}, "skips every case"),
        ({"start": 5, "cases": ["case-1"]}, "No question passes"),
    ],
)
def test_a_bad_filter_is_named(fields, cause):
    with pytest.raises(InputError, match=cause):
        selected(**fields)
