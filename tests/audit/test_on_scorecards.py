import shutil
from pathlib import Path

import pytest

from membench.store.runs import get_run
from tests.support import flawed_stores
from tests.support.audits import audit_here
from tests.support.engine import card_of, database, run_here


@pytest.mark.slow
def test_a_scorecard_keeps_each_checks_latest_finding_for_the_same_code_and_options():
    file = Path(shutil.copy(flawed_stores.__file__, "mine.py"))
    run = run_here("mine.py:WipesAll", "mine.py:Sound", limit=1)
    audit_here(f"{file.absolute()}:WipesAll", checks=["neighbours"])
    audit_here("mine.py:WipesAll", checks=["forget"])
    file.write_text(file.read_text(encoding="utf-8") + "\n# Edited.\n", encoding="utf-8")
    audit_here("mine.py:Sound", checks=["forget"])
    flawed, edited = card_of(run).systems
    results = {name: check.result for name, check in flawed.audit.checks.items()}
    assert (results, edited.audit) == ({"neighbours": "fail", "forget": "pass"}, None)
    assert get_run(database(), run.id).revision > run.revision
