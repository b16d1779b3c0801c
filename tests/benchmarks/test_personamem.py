import json
from pathlib import Path

import pytest

from membench.benchmarks.registry import get_benchmark
from membench.errors import InputError
from membench.reports.render.disclosure import settings
from tests.support.cli import membench_here
from tests.support.engine import MODEL, card_of, run_here
from tests.support.model_server import is_judging
from tests.support.samples import cases_of, opened, turns_of, write_json, write_personamem
from tests.support.spy import spy_spec


def test_a_history_ends_where_its_question_is_asked():
    early, late = cases_of(opened("personamem", write_personamem("data")))
    assert (early.id, list(turns_of(early))) == ("talk@3", ["0", "1", "2"])
    assert [len(session["turns"]) for session in late.sessions] == [3, 3]
    assert [question.gold for question in late.questions] == ["(c) OPTION: climbing, as you gave up rowing."]


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("(b)", True),
        ("B.", True),
        ("It is a close call, but (B)", True),
        ("Not (a). <final_answer>(b)</final_answer>", True),
        ("(b) <final_answer> that one", True),
        ("(a) or (b)", False),
        ("(a) (b) (c) (d)", False),
        ("(c)", False),
        ("Not mentioned", False),
    ],
)
def test_only_the_right_letter_alone_passes(answer, right):
    question = cases_of(opened("personamem", write_personamem("data")))[0].questions[0]
    assert get_benchmark("personamem").rules.grade(question, answer, None).score == right


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"correct_answer": "(e)"}, "line 2: the correct_answer 'e' is none of"),
        ({"all_options": "['yes', 'no']"}, "two to four replies"),
        ({"end_index_in_shared_context": "-1"}, "a count of messages"),
        ({"end_index_in_shared_context": "0"}, "before its first message"),
        ({"shared_context_id": "other"}, "lacks the context 'other'"),
    ],
)
def test_a_bad_row_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        opened("personamem", write_personamem("data", **change))


def test_the_files_name_the_variant():
    folder = write_personamem("data", size="128k")
    identity = opened("personamem", folder / "questions_128k.csv").identity
    assert (identity.variant, identity.pinned, identity.differs_from_pin) == ("128k", False, True)
    with pytest.raises(InputError, match="Give the folder of questions_32k"):
        opened("personamem", folder, "32k")
    with pytest.raises(InputError, match="try --benchmark personamem"):
        opened("locomo", folder)


@pytest.mark.slow
def test_only_the_reader_sees_the_options_and_no_judge_is_asked(model_server):
    model_server.reply = lambda call: "(b)"
    data = write_personamem("data")
    card = card_of(run_here(spy_spec("spy"), benchmark="personamem", data=data, answer_model=MODEL))
    assert (card.systems[0].counts.correct, card.systems[0].counts.wrong) == (1, 1)
    sent = "".join(path.read_text(encoding="utf-8") for path in Path("spy").iterdir())
    assert "this weekend" in sent and "OPTION" not in sent
    assert [call.prompt.count("OPTION") for call in model_server.chats if "weekend" in call.prompt] == [4, 4]
    assert not any(map(is_judging, model_server.chats))
    assert any("the chance level is 25%" in warning for warning in card.warnings)
    assert not any("The judge" in warning for warning in card.warnings)
    rows = dict(settings(card).rows)
    assert "no judge" in rows["Outcomes decided by"] and "Pass 1 report card" not in rows


@pytest.mark.slow
def test_outside_answers_are_scored_with_no_model():
    write_json("answers.jsonl", [{"question_id": name, "hypothesis": "c"} for name in ("q3", "q6")])
    membench_here(
        *("score", "--benchmark", "personamem", "--data", write_personamem("data")),
        *("--answers", "answers.jsonl", "--save-scorecard", "card.json", "-q"),
    )
    assert json.loads(Path("card.json").read_bytes())["systems"][0]["metrics"]["accuracy"]["value"] == 0.5


def test_a_run_that_could_choose_no_option_is_refused():
    Path("own.py").write_text(
        "class Own:\n    def load_sessions(self, sessions): pass\n    def answer(self, text): return 'a'\n",
        encoding="utf-8",
    )
    with pytest.raises(InputError, match="Add --answer-model"):
        run_here(benchmark="personamem")
    with pytest.raises(InputError, match="answers by itself"):
        run_here("own.py:Own", benchmark="personamem", answer_model=MODEL)
