"""Format 1 is a promise: to scripts that read scorecards, and to scorecards that were saved long ago."""

import json

import pytest
from jsonschema import Draft202012Validator

from membench.reports.compare.sources import report_of_document
from membench.reports.render.exports import FORMATS, export_bytes
from membench.reports.schema import json_schema
from membench.reports.scorecard import Report
from tests.conftest import ROOT
from tests.support.documents import assert_contains
from tests.support.engine import MODEL, database, run_here
from tests.support.scorecards import differences_in, document_of, eventful_run

pytestmark = pytest.mark.slow
SCHEMA = json.loads((ROOT / "docs/scorecard.schema.json").read_text(encoding="utf-8"))
FIRST_RELEASE = ROOT / "tests/frozen/format-1/synthetic.json"
PROMISED = {
    "card": "format run coverage disclosure systems comparisons questions",
    "run": "id state stop_reason pass scored",
    "disclosure": "dataset categories limit seed k context_tokens reader judges prompts outcome_basis "
    "workers membench_version command",
    "dataset": "name variant revision sha256 pinned licence",
    "system": "name adapter options sdk_version role answers_itself counts metrics categories",
    "category": "counts metrics",
    "counts": "selected correct wrong error unjudged pending retrieval_scored",
    "metric": "value n low high",
    "comparison": "a b metric difference low high p_adjusted verdict",
    "question": "id case system repeat category outcome answer scores verdicts override retrieved",
    "verdict": "pass judge verdict",
}


def parts_of(card):
    figures = [each for system in card["systems"] for each in (system, *system["categories"].values())]
    return {
        "card": [card],
        "run": [card["run"]],
        "disclosure": [card["disclosure"]],
        "dataset": [card["disclosure"]["dataset"]],
        "system": card["systems"],
        "category": figures,
        "counts": [each["counts"] for each in figures],
        "metric": [metric for each in figures for metric in each["metrics"].values()],
        "comparison": card["comparisons"],
        "question": card["questions"],
        "verdict": [verdict for row in card["questions"] for verdict in row["verdicts"]],
    }


def assert_keeps_the_promise(card):
    Draft202012Validator(SCHEMA).validate(card)
    parts = parts_of(card)
    for kind, names in PROMISED.items():
        assert all(set(names.split()) <= part.keys() for part in parts[kind]), kind
    assert all(0 <= each["low"] <= each["value"] <= each["high"] <= 1 for each in parts["metric"])
    assert all(each["low"] < each["high"] for each in (*parts["metric"], *parts["comparison"]))
    outcomes = ("correct", "wrong", "error", "unjudged", "pending")
    assert all(each["selected"] == sum(map(each.get, outcomes)) for each in parts["counts"])
    assert differences_in(card) == []


def test_the_published_schema_is_the_current_one():
    Draft202012Validator.check_schema(SCHEMA)
    assert json_schema() == SCHEMA, "Run: python -m membench.reports.schema > docs/scorecard.schema.json"


def test_the_schema_requires_every_promised_field():
    validator = Draft202012Validator(SCHEMA)
    card = json.loads(FIRST_RELEASE.read_text(encoding="utf-8"))
    card |= {"systems": card["systems"][:1], "questions": card["questions"][:1]}
    card["systems"][0] |= {"categories": {}, "without_errata": None}
    assert validator.is_valid(card)
    for kind, (part, *_) in parts_of(card).items():
        for name in PROMISED[kind].split():
            value = part.pop(name)
            assert not validator.is_valid(card), (kind, name)
            part[name] = value


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"judge_models": [MODEL], "categories": ["multi_hop", "adversarial"], "repeats": 2, "resample": True},
        {"judge_models": [MODEL], "reader": "agentic", "k": 2},
        {"benchmark": "staleness"},
        {"benchmark": "custom", "data": ROOT / "data/examples/conversations.json", "context_tokens": 20},
    ],
    ids=["keyless", "judged", "agentic", "staleness", "custom"],
)
def test_real_runs_keep_the_promise(model_server, fields):
    run = run_here("bm25", "bm25:label=twin", "no-memory", "full-context", "oracle", limit=4, **fields)
    assert_keeps_the_promise(document_of(Report.of_run(database(), run)))


@pytest.mark.parametrize(
    ("benchmark", "data"),
    [("longmemeval", "longmemeval/oracle_2_upstream_format.json"), ("beam", "beam/chats/100K/15")],
)
def test_runs_under_other_benchmarks_rules_keep_the_promise(model_server, shared, benchmark, data):
    run = run_here(
        "bm25", "oracle", benchmark=benchmark, data=shared / "data" / data, limit=2, judge_models=[MODEL]
    )
    assert_keeps_the_promise(document_of(Report.of_run(database(), run)))


def test_an_eventful_run_keeps_the_promise_and_reopens_byte_for_byte(db):
    data = export_bytes(Report.of_run(db, eventful_run(db, questions=8)), "json")
    assert_keeps_the_promise(json.loads(data))
    assert export_bytes(report_of_document(data, "s.json"), "json") == data


def test_a_scorecard_of_the_first_release_opens_whole_and_verifies():
    original = json.loads(FIRST_RELEASE.read_text(encoding="utf-8"))
    assert_keeps_the_promise(original)
    report = report_of_document(FIRST_RELEASE.read_bytes(), "s.json")
    for part in ("id", "case", "system", "repeat", "answer", "verdicts", "retrieved"):
        assert [row[part] for row in report.results()] == [row[part] for row in original["questions"]]
    assert_contains(document_of(report)["disclosure"], original["disclosure"])
    assert all(export_bytes(report, kind) for kind in FORMATS if kind != "hypotheses")


def test_unknown_fields_are_kept():
    card = document_of(report_of_document(FIRST_RELEASE.read_bytes(), "s.json"))
    for parts in parts_of(card).values():
        for part in parts:
            part["added_later"] = {"n": 1}
    assert differences_in(card) == []
    reopened = document_of(report_of_document(json.dumps(card).encode(), "s.json"))
    for kind, parts in parts_of(reopened).items():
        assert all(part.get("added_later") == {"n": 1} for part in parts), kind
