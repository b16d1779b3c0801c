import json
from pathlib import Path

import pytest

from membench.errors import InputError
from membench.reports.compare.combine import combine
from membench.reports.compare.repeat import plan_repeat
from membench.reports.compare.sources import report_of_document
from membench.settings import load_settings
from membench.spec import RunSpec, SystemSpec
from tests.support.runs import add_pass, store_run
from tests.support.scorecards import Report, document_of, report_of


def repeat_of(db, disclosed, dataset=None, **options):
    """The repeat of a scorecard whose settings somebody has edited."""
    document = document_of(report_of(db, questions=2))
    document["disclosure"]["spec"] |= disclosed
    document["disclosure"]["dataset"] |= dataset or {}
    card = report_of_document(json.dumps(document).encode(), "s.json").card
    return plan_repeat(card, load_settings(), **options)


def test_the_experiment_is_repeated_uncached_and_the_authors_arrangements_are_not(db):
    experiment = {"limit": 7, "seed": 3, "k": 5, "categories": ("temporal",), "answer_style": "reasoned"}
    experiment["model_options"] = {"": {"temperature": 0.5}}
    arrangements = {
        **{"scheduler": "tcp://127.0.0.1:1", "prices": {"reader-model": [0, 0]}, "budget": 10**6},
        **{"keep": True, "eval_only": "r1", "acknowledge": ["conv-26"], "sweep_k": [1, 2]},
    }
    planned = repeat_of(db, experiment | arrangements | {"added_later": 1})
    assert {name: getattr(planned.spec, name) for name in experiment} == experiment
    assert all(getattr(planned.spec, name) == RunSpec.model_fields[name].default for name in arrangements)
    assert (planned.spec.cache, planned.notes) == (False, [])


def test_the_judge_is_that_of_the_headline_pass_and_the_reader_stays(db):
    run = add_pass(db, store_run(db, spec={"answer_model": None}), lambda *_: "wrong")
    spec = plan_repeat(Report.of_run(db, run).card, load_settings()).spec
    assert (spec.reader_model, spec.judge_models) == ("judge-model", ("second-judge",))
    planned = plan_repeat(
        Report.of_run(db, add_pass(db, run, lambda *_: "wrong", source="official")).card, load_settings()
    )
    assert "were imported" in planned.notes[0]


@pytest.mark.parametrize(
    ("disclosed", "cause"),
    [
        ({"adapters": ["mine.py:Memory"]}, "runs no code from a scorecard"),
        ({"adapters": [{"adapter": "mine.py:Memory"}]}, "runs no code from a scorecard"),
        ({"adapters": ["command:config=mine.toml"]}, "runs no code from a scorecard"),
        ({"adapters": ["lwc:binary=mine"]}, "runs no code from a scorecard"),
        ({"adapters": ["mem0:model=command:mine"]}, "runs no code from a scorecard"),
        ({"adapters": ["a-plug-in:anything=1"]}, "runs no code from a scorecard"),
        ({"answer_model": "command:mine"}, "runs no command from a scorecard"),
        ({"adapters": ["http:url=http://127.0.0.1:1"]}, "where your keys and data go"),
        ({"adapters": ["zep:base_url=localhost"]}, "where your keys and data go"),
        ({"adapters": ["hybrid:model=/tmp/model"]}, "where your keys and data go"),
        ({"adapters": ["zep:api_key=***"]}, "is secret"),
        ({"model_options": {"m": {"api_base": "http://127.0.0.1:1"}}}, "where your keys and data go"),
        ({"model_options": {"": {"extra": {"api_key": "***"}}}}, "is secret"),
        ({"k": "many"}, "Bad k"),
    ],
)
def test_a_scorecard_chooses_no_code_and_no_server(db, disclosed, cause):
    Path("mine.py").write_text("open('ran', 'w')", encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        repeat_of(db, disclosed)
    assert not Path("ran").exists()


def test_a_later_passs_command_judge_is_refused_even_with_ones_own_systems(db):
    card = Report.of_run(db, add_pass(db, store_run(db), lambda *_: "wrong", model="command:mine")).card
    with pytest.raises(InputError, match="runs no command"):
        plan_repeat(card, load_settings(), adapters=[SystemSpec.parse("bm25")])


def test_the_users_own_systems_replace_the_scorecards(db):
    own = (SystemSpec.parse("trusted.py:Memory"),)
    assert repeat_of(db, {"adapters": ["mine.py:Memory"]}, adapters=own).spec.adapters == own


def test_the_data_is_the_users_then_the_same_path_then_the_pinned_download(db):
    Path("here.json").touch()
    assert repeat_of(db, {"data": "here.json"}, data="mine.json").spec.data == "mine.json"
    assert repeat_of(db, {"data": "here.json"}).spec.data == "here.json"
    assert repeat_of(db, {"data": "elsewhere.json"}).spec.data is None
    with pytest.raises(InputError, match=f"Give your copy with --data; its SHA-256 must be {'a' * 64}"):
        repeat_of(db, {"data": "elsewhere.json"}, {"pinned": False})


def test_answers_from_elsewhere_and_comparisons_cannot_be_repeated(db):
    with pytest.raises(InputError, match="made elsewhere"):
        plan_repeat(report_of(db, kind="answers").card, load_settings())
    with pytest.raises(InputError, match="Repeat each of its runs"):
        plan_repeat(combine([report_of(db), report_of(db)]).card, load_settings())
