"""Every benchmark from its files to its scorecard. The model server stands in for a reader and a judge."""

import json
from pathlib import Path

import pytest

from membench.benchmarks.custom import template
from membench.benchmarks.registry import benchmark_names
from membench.scoring.metrics import METRICS
from tests.support.cli import membench_here, scorecard_of
from tests.support.engine import MODEL, card_of, run_here
from tests.support.model_server import is_judging, plausible_reply
from tests.support.samples import (
    cases_of,
    lifebench_record,
    locomo_record,
    longmemeval_record,
    opened,
    write_beam_10m,
    write_convomem,
    write_json,
    write_perltqa,
    write_personamem,
    write_v2,
)
from tests.support.spy import assert_saw_only_histories, spy_spec

pytestmark = pytest.mark.slow


def write_template():
    Path("mine.csv").write_bytes(template("csv"))
    return "mine.csv"


OWN_DATA = {
    "demo": lambda: None,
    "locomo": lambda: write_json("locomo.json", [locomo_record()]),
    "longmemeval": lambda: write_json("lme.json", [longmemeval_record(), longmemeval_record("q2_abs")]),
    "longmemeval-v2": lambda: write_v2("v2"),
    "beam": lambda: write_beam_10m("beam"),
    "perltqa": lambda: write_perltqa("perltqa"),
    "personamem": lambda: write_personamem("personamem"),
    "lifebench": lambda: write_json("life.json", [lifebench_record()]),
    "convomem": lambda: write_convomem("convomem"),
    "staleness": lambda: None,
    "custom": write_template,
}
OWN_METRICS = {
    "demo": "f1",
    "locomo": "f1",
    "longmemeval": "type_averaged_accuracy",
    "longmemeval-v2": "lafs",
    "beam": "rubric_score",
    "perltqa": "recall_at_k",
    "personamem": "accuracy",
    "lifebench": "recall_at_k",
    "convomem": "abstention_accuracy",
    "staleness": "superseded_served",
    "custom": "recall_at_k",
}


def systems_of(run):
    assert run.state == "finished"
    systems = card_of(run).systems
    for system in systems:
        assert (system.counts.error, system.counts.unjudged, system.counts.pending) == (0, 0, 0)
        assert system.metrics.keys() <= METRICS.keys()
    return systems


def judged(system):
    return system.counts.correct + system.counts.wrong


def values_sent(folder):
    return "".join(path.read_text(encoding="utf-8") for path in Path(folder).iterdir())


@pytest.mark.parametrize("benchmark", benchmark_names())
def test_a_judged_run_shows_a_memory_system_nothing_but_the_history(benchmark, model_server):
    data = OWN_DATA[benchmark]()
    run = run_here("bm25", spy_spec("spy"), benchmark=benchmark, data=data, limit=10, judge_models=[MODEL])
    for system in systems_of(run):
        assert judged(system) == system.counts.selected > 0
        assert OWN_METRICS[benchmark] in system.metrics
    assert_saw_only_histories("spy", opened(benchmark, data))
    assert not any(mark in values_sent("spy") for mark in ("answer_", "has_answer", "->->", "_abs"))


@pytest.mark.parametrize(
    "benchmark",
    ["locomo", "longmemeval", "longmemeval-v2", "beam", "perltqa", "lifebench", "convomem", "custom"],
)
def test_no_gold_field_is_copied_into_a_history(benchmark):
    data = Path(OWN_DATA[benchmark]())
    for file in list(data.rglob("*.json*")) if data.is_dir() else [data]:
        text = file.read_text(encoding="utf-8").replace(",Harbour Beans,", ",GOLD,")
        for field in ("answer", "Answer"):
            text = text.replace(f'"{field}": "', f'"{field}": "GOLD ').replace(
                f'"{field}": 24', '"answer": "GOLD"'
            )
        file.write_text(text, encoding="utf-8")
    assert any("GOLD" in q.gold for case in cases_of(opened(benchmark, data)) for q in case.questions)
    systems_of(run_here(spy_spec("spy"), benchmark=benchmark, data=data))
    assert "GOLD" not in values_sent("spy")


def test_the_reader_is_told_the_questions_date_and_hypotheses_are_exported(model_server):
    run = run_here(benchmark="longmemeval", data=OWN_DATA["longmemeval"](), judge_models=[MODEL])
    assert "2023-05-30" in next(call.prompt for call in model_server.chats if "Memories" in call.prompt)
    membench_here("export", run.id, "--format", "hypotheses", "--output", "hypotheses.jsonl")
    rows = [json.loads(line) for line in Path("hypotheses.jsonl").read_text(encoding="utf-8").splitlines()]
    assert [(row["question_id"], "24" in row["hypothesis"]) for row in rows] == [
        ("q1", True),
        ("q2_abs", True),
    ]


def test_a_shared_haystack_is_ingested_once():
    systems_of(run_here(spy_spec("spy"), benchmark="longmemeval-v2", data=write_v2("v2")))
    assert (values_sent("spy").count('["load_sessions"'), values_sent("spy").count('["search"')) == (2, 6)


def test_the_demo_is_labelled_and_tells_systems_apart():
    cases = cases_of(opened("demo"))
    questions = [question for case in cases for question in case.questions]
    assert len(cases) >= 4 and all(len({s["date"][:10] for s in case.sessions}) > 2 for case in cases)
    assert len({question.category for question in questions}) == 5
    assert all(question.evidence for question in questions)
    run = run_here("no-memory", "bm25", "oracle")
    nothing, bm25, oracle = (system.metrics["found_rate"].value for system in systems_of(run))
    assert nothing == 0 and 0.3 < bm25 < 0.7 and oracle == 1
    card = card_of(run)
    assert card.systems[0].counts.selected == 64 and card.coverage == "smoke"
    assert card.disclosure.dataset.notes == [opened("demo").identity.notes[0]]
    assert "model-written" in card.disclosure.dataset.notes[0]


def test_real_locomo_on_the_command_line(shared):
    data = shared / "data/locomo/locomo10.json"
    card = scorecard_of(
        "--benchmark", "locomo", "--data", data, "--adapter", "bm25", "--adapter", "oracle", "--k", 10
    )
    bm25, oracle = card["systems"]
    assert card["coverage"] == "complete"
    assert [part["counts"]["selected"] for part in bm25["categories"].values()] == [282, 321, 96, 841]
    assert bm25["counts"]["retrieval_scored"] == 1536
    assert bm25["metrics"]["recall_at_k"]["value"] >= 0.54
    assert oracle["metrics"]["recall_at_k"]["value"] == 1


@pytest.mark.parametrize("model", [None, MODEL])
def test_real_longmemeval(shared, model_server, model):
    data = shared / "data/longmemeval/s_sample_part1.json"
    run = run_here(
        "bm25",
        "oracle",
        spy_spec("spy"),
        benchmark="longmemeval",
        data=data,
        judge_models=[model] if model else [],
    )
    bm25, oracle, _ = systems_of(run)
    assert (bm25.counts.selected, bm25.counts.retrieval_scored) == (6, 5)
    assert bm25.metrics["accuracy" if model else "found_rate"].n == (6 if model else 5)
    assert oracle.metrics["turn_recall_all"].value == bm25.metrics["session_recall_any"].value == 1
    assert ("accuracy" in bm25.metrics) == bool(model) == bool(model_server.chats)
    assert_saw_only_histories("spy", opened("longmemeval", data))


@pytest.mark.parametrize("model", [None, MODEL])
def test_real_beam(shared, model_server, model):
    model_server.reply = lambda call: "0.5" if "Rubric item:" in call.prompt else plausible_reply(call)
    data = shared / "data/beam/chats/100K/15"
    (bm25,) = systems_of(run_here(benchmark="beam", data=data, judge_models=[model] if model else []))
    assert (bm25.counts.selected, bm25.counts.retrieval_scored) == (20, 18)
    assert any(map(is_judging, model_server.chats)) == bool(model)
    if model:
        scores = {name: part.metrics["rubric_score"].value for name, part in bm25.categories.items()}
        assert scores.pop("event_ordering") == bm25.metrics["tau_norm"].value
        assert list(scores.values()) == [0.5] * 9


@pytest.mark.parametrize(
    ("benchmark", "sample", "count"),
    [("longmemeval-v2", "longmemeval_v2/questions_sample.jsonl", 42), ("perltqa", "perltqa", 14)],
)
def test_the_real_golds_score_full_marks(shared, model_server, benchmark, sample, count):
    data = shared / "data" / sample
    dataset = opened(benchmark, data)
    golds = {q.id: q.gold for ref in dataset.questions for q in dataset.questions_of(ref.case)}
    write_json("golds.jsonl", [{"question_id": name, "hypothesis": gold} for name, gold in golds.items()])
    membench_here(
        *("score", "--benchmark", benchmark, "--data", data, "--answers", "golds.jsonl"),
        *("--judge-model", MODEL, "--save-scorecard", "card.json", "-q"),
    )
    assert json.loads(Path("card.json").read_bytes())["systems"][0]["counts"]["correct"] == count
