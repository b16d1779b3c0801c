import pytest

from tests.support.pages import open_app
from tests.support.runs import store_run


@pytest.mark.slow
def test_the_verdict_on_runs_uses_the_short_names(db):
    store_run(db, {f"hybrid (embedding_model=org/a-long-name,dense_weight={w})": w for w in (0, 1)})
    (verdict,) = (each.value for each in open_app("Runs").html if "mb-outcome" in each.value[:200])
    assert "Pick hybrid (dense_weight=1)." in verdict
