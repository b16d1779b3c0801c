"""The estimate's duration comes from earlier runs, and is otherwise unknown."""

import pytest
from sqlalchemy import update

from membench.engine.planning.estimate import estimate
from membench.jobs.context import JobContext
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.store.tables import Memory, Result
from tests.support.engine import MODEL, database, run_here
from tests.support.scorecards import command

pytestmark = pytest.mark.slow
ENDPOINT_DENSE = "dense:embeddings=endpoint"


def duration(*adapters, **fields):
    fields = {"adapters": adapters or ["bm25"], "answer_model": MODEL, "limit": 20} | fields
    return estimate(JobContext(), load_settings(), RunSpec(benchmark="demo", **fields)).duration


def set_times(answer_s, write_s=0.0):
    with database().write() as session:
        session.execute(update(Result).values(answer_s=answer_s, search_s=0.0))
        session.execute(update(Memory).values(write_s=write_s))


def test_it_is_unknown_in_a_new_home_which_stays_empty(model_server):
    assert "unknown" in duration()
    assert not model_server.calls
    assert not load_settings().database.exists()


def test_it_scales_with_questions_and_workers_for_the_same_model_only(model_server):
    run_here(limit=2, answer_model=MODEL)
    set_times(answer_s=60.0)
    model_server.calls.clear()
    assert duration(workers=2).endswith("about 20 minutes.")  # 20 answers and 20 verdicts.
    assert "about 2 minutes to about 5 minutes" in duration()
    assert "unknown" in duration(answer_model="gpt-4o")
    assert "timed dense with" in duration("bm25", ENDPOINT_DENSE)
    flags = ("--benchmark", "demo", "--adapter", "bm25", "--answer-model", MODEL, "--limit", 20)
    assert "about 40 minutes" in command("run", *flags, "--workers", 1, "--dry-run")
    assert not model_server.calls
    set_times(answer_s=None)  # As when every reply was reused.
    assert "unknown" in duration()


def test_workers_do_not_shorten_the_ingestion_of_one_case(model_server):
    run_here(ENDPOINT_DENSE, max_cases=1, limit=2, answer_model=MODEL)
    set_times(answer_s=0.0, write_s=600.0)
    assert duration(ENDPOINT_DENSE, max_cases=1, limit=2, workers=16).endswith("about 10 minutes.")


@pytest.mark.parametrize("sweep", ["sweep_k", "sweep_context_tokens"])
def test_each_run_of_a_sweep_searches_again(sweep):
    spec = RunSpec(benchmark="demo", adapters=["bm25"], limit=20, **{sweep: [50, 500]})
    assert estimate(JobContext(), load_settings(), spec).searches == 60
