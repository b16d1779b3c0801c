"""A run from before an adapter gained an option still resumes, and its memories can be reused."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from membench.engine.planning.reuse import is_same_system
from membench.store.plan import SystemPlan
from membench.store.runs import list_runs
from tests.conftest import ROOT
from tests.support.adapters import system_of
from tests.support.engine import database


@pytest.mark.parametrize(
    ("spec", "same"),
    [("zep:scope=mixed", True), ("zep:scope=facts", False), ("zep:scope=mixed,graph=standalone", False)],
)
def test_an_added_option_counts_only_if_given(spec, same):
    stored = SystemPlan(name="zep", adapter="zep", options={"scope": "mixed", "reranker": "cross_encoder"})
    assert is_same_system(stored, system_of(spec)) == same


@pytest.mark.slow
def test_a_zep_run_from_before_its_default_changed_is_still_the_same_system(home):
    home.mkdir()
    path = shutil.copy(ROOT / "tests/frozen/format-1-schema-0002/membench.sqlite", home / "membench.db")
    with closing(sqlite3.connect(path)) as old, old:
        old.execute("""UPDATE run SET
            spec_json = json_set(spec_json, '$.adapters[0].adapter', 'zep',
                '$.adapters[0].options', json('{}')),
            plan_json = json_set(plan_json, '$.systems[0].adapter', 'zep',
                '$.systems[0].options', json('{"scope": "mixed", "reranker": "cross_encoder"}'))""")
    run = list_runs(database())[0]
    assert is_same_system(run.plan.systems[0], system_of(str(run.spec.adapters[0])))
