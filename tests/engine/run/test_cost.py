"""Estimates, the budget, the reply cache, and the reuse of an ingestion."""

from pathlib import Path

import pytest

from membench.engine.planning.estimate import estimate
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.store.jobs import get_job
from membench.store.progress import recent_problems
from membench.store.results import list_usage
from membench.store.runs import list_runs
from tests.support.engine import MODEL, card_of, database, outcomes, resume_here, run_here

pytestmark = pytest.mark.slow


def test_the_estimate_is_within_a_quarter_of_the_metered_tokens_on_locomo(model_server, shared):
    fields = {"benchmark": "locomo", "data": shared / "data/locomo/locomo10.json", "limit": 100}
    spec = RunSpec(adapters=["bm25"], judge_models=[MODEL], **fields)
    *own, check = estimate(JobContext(), load_settings(), spec).lines
    lines = {line.phase: line for line in own}
    assert (check.system, check.calls) == ("judge check", 24)
    assert not model_server.chats
    run = run_here(judge_models=[MODEL], cache=False, **fields)
    metered = list_usage(database(), run.id)
    assert {used.phase for used in metered} == set(lines) == {"answer", "judge"}
    for used in metered:
        line = lines[used.phase]
        assert line.calls == used.calls == 100
        total = used.input_tokens + used.output_tokens
        assert line.input_tokens + line.output_tokens == pytest.approx(total, rel=0.25)


def test_a_model_with_no_price_runs_unless_the_user_gave_a_budget(model_server):
    spec = RunSpec(benchmark="demo", adapters=["bm25"], answer_model="home-made", limit=2)
    assert {line.cost_usd for line in estimate(JobContext(), load_settings(), spec).lines} == {None}
    with pytest.raises(InputError, match="home-made has no known price"):
        run_here(answer_model="home-made", budget=0)
    assert (model_server.calls, list_runs(database())) == ([], [])
    run = run_here(answer_model="home-made", limit=2)
    assert (run.state, run.job.spent_usd, run.job.unpriced_calls) == ("finished", 0, 4 + 24)
    priced = estimate(JobContext(), load_settings(), spec.changed(prices={"home-made": (1, 2)}))
    assert priced.known_usd > 0
    assert not priced.warnings


@pytest.mark.parametrize(("budget", "state"), [(None, "paused"), ("none", "finished"), ("NONE", "finished")])
def test_the_cap_is_ten_dollars_unless_lifted_and_is_warned_of_first(model_server, budget, state):
    events = []
    job = JobContext(lambda kind, value: events.append((kind, value, len(model_server.chats))))
    run = run_here(job=job, answer_model=MODEL, prices={MODEL: (1000, 0)}, budget=budget, k=10)
    assert (run.state, run.job.spent_usd <= 10) == (state, budget is None)
    said = [("default budget of $10" in text, calls) for kind, text, calls in events if kind == "warning"]
    assert said == [(True, 0)] * (budget is None)


def test_a_capped_run_pauses_under_its_cap_and_resumes_without_paying_twice(model_server):
    run = run_here(limit=30, judge_models=[MODEL], budget=0.002, workers=8, cache=False)
    assert run.state == "paused"
    assert "budget" in run.stop_reason
    assert 0 < get_job(database(), run.id).spent_usd <= 0.002
    assert card_of(run).system("bm25").counts.pending
    assert not recent_problems(database(), run.id)
    assert resume_here(run).state == "paused"
    assert get_job(database(), run.id).spent_usd <= 0.002
    assert resume_here(run, budget=1).state == "finished"
    assert len(model_server.chats) == 60 + 24


def test_a_repeated_run_is_free_and_an_enlarged_one_pays_for_what_is_new(model_server):
    first = run_here(limit=10, judge_models=[MODEL])
    model_server.calls.clear()
    second = run_here(limit=10, judge_models=[MODEL])
    assert not model_server.chats
    assert outcomes(second) == outcomes(first)
    assert "answer" not in card_of(second).system("bm25").latency
    run_here(limit=15, judge_models=[MODEL])
    assert len(model_server.chats) == 10


def test_repeats_bypass_the_cache(model_server):
    run_here(limit=4, judge_models=[MODEL])
    run_here(limit=4, judge_models=[MODEL], repeats=2)
    assert len(model_server.chats) == 8 + 24 + 16


def test_a_sweep_over_k_ingests_once(script):
    run_here(script.spec(), k=2, sweep_k=[5], max_cases=2)
    assert len(script.calls("load")) == 2
    latest, other = map(card_of, list_runs(database()))
    for card, k in ((latest, 2), (other, 5)):
        assert (card.run.state, card.disclosure.k) == ("finished", k)
        assert f"--k {k}" in card.disclosure.command
        assert {len(row.retrieved) for row in card.questions} == {k}


def test_eval_only_queries_kept_memories_and_leaves_them(script):
    kept = run_here(script.spec(), keep=True, k=10, max_cases=2)
    again = [run_here(script.spec(), eval_only=kept.id, k=k, max_cases=2) for k in (3, 10)]
    assert len(script.calls("load")) == 2
    assert {len(row.retrieved) for row in card_of(again[0]).questions} == {3}
    assert outcomes(again[1]) == outcomes(kept)


def test_eval_only_refuses_what_was_not_kept(script):
    with pytest.raises(InputError, match="--keep"):
        run_here(script.spec(), eval_only=run_here(script.spec(), limit=2).id, limit=2)
    kept = run_here(script.spec(), keep=True, limit=2)
    with pytest.raises(InputError, match="with these options"):
        run_here(script.spec("hits=2"), eval_only=kept.id, limit=2)


EXTRACTOR = """
class Extractor:
    reopenable = True

    def open(self, context):
        self.models = context.models

    def load_sessions(self, sessions):
        self.models.chat(self.models.default_model, "Extract.", parse=str, max_tokens=5)

    def search(self, query):
        return []
"""


def test_eval_only_discloses_memories_made_by_another_model_or_other_code(model_server):
    file = Path("extractor.py").absolute()
    file.write_text(EXTRACTOR, encoding="utf-8")

    def run(**fields):
        return run_here(f"{file}:Extractor", limit=1, **{"answer_model": MODEL} | fields)

    kept = run(keep=True)
    assert run(eval_only=kept.id).plan.warnings == []
    file.write_text(EXTRACTOR + "\n", encoding="utf-8")
    changed = run(eval_only=kept.id, answer_model="gpt-4o")
    for each in (changed, run(eval_only=changed.id, answer_model="gpt-4o")):
        assert card_of(each).disclosure.notes == [
            f"The code of Extractor has changed since run {kept.id} made its memories.",
            f"The memories of Extractor were made in run {kept.id} with {MODEL}, not this reader.",
        ]
