import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.benchmarks.longmemeval_v2 import BENCHMARK
from membench.benchmarks.longmemeval_v2.checks import JUDGED, parse_check
from membench.benchmarks.longmemeval_v2.trajectories import PAGE_PART_CHARACTERS, TrajectoryFile, as_session
from membench.benchmarks.reading.fields import Record
from membench.errors import InputError
from membench.records import ignore_progress
from membench.scoring.rules import Totals
from tests.support.samples import V2_TRAJECTORIES, cases_of, opened, v2_trajectory, write_json, write_v2

RULES = BENCHMARK.rules


def questions_in(dataset):
    return {q.id: q for ref in dataset.questions for q in dataset.questions_of(ref.case)}


@pytest.fixture
def folder():
    return write_v2("v2")


def test_the_pinned_files_quick_index_finds_the_same(folder):
    quick = TrajectoryFile(folder / "trajectories.jsonl", ignore_progress, pinned=True)
    assert [record.value for record in quick.read(["tickets", "cart"])] == V2_TRAJECTORIES[::-2]


def test_questions_with_one_haystack_share_a_case(folder):
    def sizes(variant):
        cases = cases_of(opened("longmemeval-v2", folder, variant))
        return {case.id: (len(case.sessions), len(case.questions)) for case in cases}

    assert sizes("small") == {"web-1": (2, 4), "enterprise-1": (1, 2)}
    assert sizes("medium") == {"web-1": (3, 1), "web-2": (2, 3), "enterprise-1": (1, 2)}


def test_text_only_and_one_domain_are_disclosed(folder):
    dataset = opened("longmemeval-v2", folder, domain="enterprise")
    assert [ref.id for ref in dataset.questions] == ["premise", "gotcha"]
    assert dataset.identity.notes[0].startswith("Text only")
    assert "enterprise domain" in dataset.identity.notes[1]
    assert ".png" not in str(cases_of(dataset))


@given(st.lists(st.integers(0, 2 * PAGE_PART_CHARACTERS), max_size=6))
def test_splitting_a_page_loses_nothing(line_lengths):
    page = "\n".join("x" * length for length in line_lengths)
    session = as_session(Record(v2_trajectory("t", page), "test"), "t", split_pages=True)
    parts = [turn["text"].partition("\n")[2] for turn in session["turns"] if turn["speaker"] == "page"]
    assert "".join(parts).count("x") == sum(line_lengths)
    assert all(len(part) <= PAGE_PART_CHARACTERS for part in parts)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_trajectories_saved_on_windows(folder, encoding):
    expected = cases_of(opened("longmemeval-v2", folder))
    path = folder / "trajectories.jsonl"
    path.write_text(path.read_text(encoding="utf-8") + "\n", encoding=encoding, newline="\r\n")
    assert cases_of(opened("longmemeval-v2", folder)) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("trajectories.jsonl", V2_TRAJECTORIES[:2], "'tickets' is not in trajectories"),
        ("trajectories.jsonl", V2_TRAJECTORIES * 2, "line 4: an earlier trajectory has the id 'cart'"),
        ("trajectories.jsonl", [*V2_TRAJECTORIES, {"id": "x"}], "line 4: the field 'states' is missing"),
        ("haystacks/lme_v2_small.json", {"set": ["cart"]}, "line 2: the question 'order' has no haystack"),
    ],
)
def test_files_that_disagree_are_named(folder, name, content, cause):
    write_json(folder / name, content)
    with pytest.raises(InputError, match=cause):
        opened("longmemeval-v2", folder)


@pytest.mark.parametrize("text", ["exact_match", "norm_phrase_set_match|fuzzy=true", "mc_choice_match|lower"])
def test_a_function_that_cannot_be_applied_is_refused(text):
    with pytest.raises(ValueError, match="eval_function"):
        parse_check(text)


def test_only_two_functions_ask_the_judge_and_unknown_always_fails(folder, judge):
    questions = questions_in(opened("longmemeval-v2", folder)).values()
    assert [RULES.grade(q, r"\boxed{UNKNOWN}", judge).score for q in questions] == [0] * 6
    assert not judge.prompts
    assert [RULES.grade(q, rf"So: \boxed{{{q.gold}}}", judge).score for q in questions] == [1] * 6
    assert judge.prompts == ["false_premise", "gotcha"]


def test_a_keyless_run_seeks_phrases_and_never_the_letter_of_a_choice(folder):
    questions = questions_in(opened("longmemeval-v2", folder))
    assert RULES.sought_phrases(questions["order"]) == ["Open", "Shipped"]
    assert RULES.sought_phrases(questions["choice"]) == []


def test_lafs_needs_a_latency():
    assert RULES.derived_metrics(Totals("small", 0.8, {}, None)) == {}
    metrics = RULES.derived_metrics(Totals("small", 0.8, {}, 0.5))
    assert metrics == pytest.approx({"lafs": 0.8, "lafs_gain": 0.8 - 0.557648}, abs=1e-6)


def test_each_real_gold_passes_its_own_function(shared):
    dataset = opened("longmemeval-v2", shared / "data/longmemeval_v2/questions_sample.jsonl")
    questions = questions_in(dataset).values()
    assert len(questions) == 42
    for question in questions:
        if parse_check(question.details["eval_function"]).name not in JUDGED:
            assert RULES.score_answer(question, rf"\boxed{{{question.gold}}}") == {"rule_match": 1}
            assert RULES.score_answer(question, r"\boxed{zzz}") == {"rule_match": 0}
    with pytest.raises(InputError, match="membench fetch longmemeval-v2"):
        dataset.case(dataset.questions[0].case)
