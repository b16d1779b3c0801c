"""Edits of a real run's scorecard, in any field that it states twice."""

import copy
import json
import shlex
from functools import reduce
from operator import getitem

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from membench.errors import InputError
from membench.reports.compare.combine import combine
from membench.reports.compare.sources import report_of_document
from membench.reports.render.exports import export_bytes
from membench.reports.scorecard import Report
from tests.support.engine import MODEL, database, run_here
from tests.support.samples import write_json
from tests.support.scorecards import differences_in, document_of, report_of

pytestmark = pytest.mark.slow

IN_DISCLOSURE = ("k", "limit", "seed", "repeats", "context_tokens", "fill_context")
TWICE = [
    *(("disclosure", name) for name in IN_DISCLOSURE),
    *(("disclosure", "spec", name) for name in (*IN_DISCLOSURE, "benchmark", "answer_model", "double_check")),
    *(("disclosure", "spec", name) for name in ("answer_style", "reader", "judge_style")),
    ("disclosure", "spec", "judge_models", 0),
    ("disclosure", "spec", "adapters", 0, "adapter"),
    ("disclosure", "spec", "adapters", 1, "label"),
    ("disclosure", "dataset", "name"),
    *(("disclosure", "reader", name) for name in ("model", "mode", "style", "max_steps")),
    *(("disclosure", "judges", 0, name) for name in ("style", "double_check")),
    ("disclosure", "judges", 0, "models", 0),
    *(("systems", 0, name) for name in ("adapter", "cost_usd", "list_cost_usd", "leaks")),
    ("systems", 1, "options", "hits"),
    *(("systems", 0, "usage", "answer", name) for name in ("cost_usd", "known_cost_usd", "list_cost_usd")),
    *(("systems", 0, "usage", "answer", name) for name in ("hidden", "unpriced_calls")),
    *(("questions", 0, name) for name in ("cost_usd", "category", "case", "gold", "leaks", "answer_words")),
]


def users():
    conversations = [
        {
            "id": f"user-{n}",
            "messages": [{"id": "m", "text": f"My kite number {n} is yellow."}],
            "questions": [{"question": "Which kite?", "answer": "yellow", "evidence": ["m"]}],
        }
        for n in range(4)
    ]
    return {"benchmark": "custom", "data": write_json("users.json", {"conversations": conversations})}


def exported(**options):
    return document_of(Report.of_run(database(), run_here(**users() | options)))


@pytest.fixture
def real(model_server, tmp_path):
    from tests.support.scripted import Script

    own = Script(tmp_path / "calls").spec("hits=1,label=own")
    document = exported(
        adapters=["bm25", own], limit=3, k=10, answer_model=MODEL, judge_models=[MODEL], cache=False
    )
    assert differences_in(document) == []
    return document


def opened(document):
    return report_of_document(json.dumps(document).encode(), "theirs.json")


def test_an_edit_of_either_copy_is_found(real):
    def edit_is_found(path, step):
        document = copy.deepcopy(real)
        holder = reduce(getitem, path[:-1], document)
        value = holder.get(path[-1], 0) if isinstance(holder, dict) else holder[path[-1]]
        if isinstance(value, str):
            holder[path[-1]] = "dense" if path[-1] == "adapter" else f"{value}{step}"
        else:
            holder[path[-1]] = not value if isinstance(value, bool) else value + step
        assert differences_in(document), path

    for path in TWICE:
        edit_is_found(path, 1)
    quick = settings(max_examples=30, derandomize=True, suppress_health_check=list(HealthCheck))
    quick(given(st.sampled_from(TWICE), st.integers(1, 1000))(edit_is_found))()


def test_edits_that_agree_with_each_other_are_found_by_a_further_copy(real):
    free = copy.deepcopy(real)
    zero = dict.fromkeys(("cost_usd", "list_cost_usd"), 0)
    free["systems"][0] |= zero
    free["systems"][0]["usage"]["answer"] |= zero | {"known_cost_usd": 0}
    assert "its question rows alone cost" in differences_in(free)[0]
    assert opened(free).card.systems[0].cost_usd is None

    deeper = copy.deepcopy(real)
    deeper["disclosure"]["k"] = deeper["disclosure"]["spec"]["k"] = 20
    assert "--k" in shlex.split(real["disclosure"]["command"])
    assert "disclosure.command --k" in differences_in(deeper)[0]

    real |= {"coverage": "complete", "coverage_reasons": []}
    real["disclosure"]["narrowed"] = []
    assert "the run's settings have a limit" in differences_in(real)[0]
    assert opened(real).card.coverage == "partial"


@pytest.mark.parametrize(
    "filters", [{"limit": 4}, {"limit": 9}, {"max_cases": 4}, {"categories": ["uncategorised"]}]
)
def test_a_filter_that_leaves_nothing_out_is_no_contradiction(filters):
    document = exported(**filters)
    assert (document["coverage"], differences_in(document)) == ("complete", [])


def test_a_run_that_fills_the_context_says_so_and_verifies():
    document = exported(fill_context=True, k=1)
    assert (document["disclosure"]["fill_context"], differences_in(document)) == (True, [])


def test_part_of_a_pinned_file_cannot_be_called_complete_by_any_version(shared):
    document = exported(benchmark="locomo", data=shared / "data/locomo/locomo10.json", max_cases=1, limit=2)
    document |= {"coverage": "complete", "coverage_reasons": [], "written_by": "0.1.0"}
    document["disclosure"] |= {"narrowed": [], "membench_version": "0.1.0"}
    assert any("2 of the 1,540 questions" in each for each in differences_in(document))


def test_a_failed_file_shows_its_rows_figures_and_cannot_be_passed_on_as_genuine(db):
    honest = report_of(db, {"alpha": 1, "beta": 0})
    document = document_of(honest)
    document["headline"] |= {"winner": "beta", "ranking": ["beta", "alpha"], "sentence": "beta wins."}
    document["systems"][1]["metrics"]["accuracy"]["value"] = 0.99
    document["warnings"] = ["beta wins."]
    report = opened(document)
    assert (report.card.headline.winner, report.card.system("beta").metrics["accuracy"].value) == ("alpha", 0)
    assert report.card.headline.sentence.startswith("Do not rely on this")
    for shown in (report, report.only(["q0", "q1"])):
        for kind in ("md", "json"):
            assert b"fails verification" in export_bytes(shown, kind)
            assert b"beta wins" not in export_bytes(shown, kind)
        assert differences_in(document_of(shown))
        with pytest.raises(InputError, match=r"(?s)cannot be ranked.*fails verification"):
            combine([honest, shown])
