"""The local systems in whole runs: what their own model calls cost, and what supersession changes."""

import subprocess
import sys

import pytest

from membench.engine.planning.estimate import estimate
from membench.jobs.context import JobContext
from membench.settings import load_settings
from membench.spec import RunSpec
from tests.conftest import ROOT
from tests.support.cli import scorecard_of
from tests.support.engine import MODEL, card_of, resume_here, run_here
from tests.support.local_models import needs_embedding_model
from tests.support.model_server import is_judging

pytestmark = pytest.mark.slow
SMALL = {
    "benchmark": "custom",
    "data": str(ROOT / "data/examples/conversations.json"),
    "max_cases": 1,
    "answer_model": MODEL,
    "workers": 1,
}


@pytest.fixture(params=["mem0", "reme", "graphiti"])
def extractor(request):
    if extra := {"reme": "reme", "graphiti": "kuzu"}.get(request.param):
        pytest.importorskip(extra)
    return f"{request.param}:max_tokens=200"


def paid_calls(system):
    return sum(usage.calls for usage in system.usage.values())


def test_own_calls_are_estimated_metered_and_held_to_the_budget(server, extractor):
    lines = estimate(JobContext(), load_settings(), RunSpec(adapters=[extractor], **SMALL)).lines
    assert not server.calls
    card = card_of(run_here(extractor, cache=False, **SMALL))
    [whole] = card.systems
    ingestion = whole.usage["ingest"].cost_usd
    assert paid_calls(whole) + card.judging.check.probes == len(server.calls)
    # The scripted model writes less and takes fewer steps than a real one.
    assert 0.75 * ingestion < sum(line.cost_usd for line in lines if line.phase == "ingest") < 10 * ingestion

    server.calls.clear()
    run = run_here(extractor, budget=0.9 * ingestion, **SMALL)
    [capped] = card_of(run).systems
    assert run.state == "paused"
    assert "budget" in run.stop_reason
    assert paid_calls(capped) == len(server.calls)
    assert capped.cost_usd <= 0.9 * ingestion
    assert capped.counts.pending == capped.counts.selected
    [resumed] = card_of(resume_here(run, budget=1.0)).systems
    assert resumed.counts == whole.counts
    assert resumed.usage["ingest"].cached_calls  # The restarted case reuses what the pause had paid for.


def test_a_failed_extraction_reaches_the_scorecard_and_is_never_a_wrong_answer(server):
    server.reply = lambda call: "Here is the JSON: {'memory': ["
    pytest.importorskip("kuzu")
    card = card_of(run_here("mem0", "graphiti", "hybrid:facts=true,embeddings=endpoint", **SMALL))
    assert [system.counts.error for system in card.systems] == [card.systems[0].counts.selected] * 3


def test_mem0_beside_bm25_on_locomo_has_each_answer_judged_once(server, shared):
    card = scorecard_of(
        *("--benchmark", "locomo", "--data", shared / "data/locomo/locomo10.json", "--case", "conv-30"),
        *("--adapter", "bm25", "--adapter", "mem0:batch_turns=50", "--limit", 20, "--no-cache"),
        *("--judge-model", MODEL),
    )
    assert [len(question["verdicts"]) for question in card["questions"]] == [1] * 40
    assert sum(map(is_judging, server.chats)) == 40 + 24


@needs_embedding_model
def test_supersession_serves_fewer_outdated_values_in_the_same_run():
    options = {"benchmark": "staleness", "benchmark_options": {"size": "3"}, "k": 1}
    off, on = card_of(run_here("hybrid", "hybrid:supersede=true", **options)).systems
    assert on.labels == ["supersedes"]
    assert on.metrics["superseded_served"].value < off.metrics["superseded_served"].value


def test_the_checks_import_the_http_library_here_and_leave_an_sdk_to_its_own_process(server):
    program = """
import sys
from membench.engine.planning.plan import check_access, resolve_systems
from membench.settings import load_settings
from membench.spec import RunSpec
for adapter, library in (("dense:embeddings=endpoint", "httpx2"), ("mem0", "qdrant_client")):
    spec = RunSpec(benchmark="demo", adapters=[adapter], answer_model="m")
    check_access(spec, spec.judge, resolve_systems(spec.adapters, load_settings()), load_settings())
    print(library in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]
