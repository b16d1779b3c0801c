"""`--until-settled` on a real Dask cluster."""

import pytest

from tests.engine.cluster.test_cluster import cluster  # noqa: F401 - a fixture.
from tests.support.engine import outcomes, run_here
from tests.support.races import race_data

pytestmark = pytest.mark.slow


def test_a_cluster_makes_the_same_decisions(cluster, tmp_path):  # noqa: F811
    systems = ("bm25", "bm25:label=twin", "recent")
    fields = race_data(tmp_path / "users.json") | {"margin": 17}
    local, remote = run_here(*systems, **fields), run_here(*systems, scheduler=cluster.address, **fields)
    assert (remote.stop_reason, remote.plan.race) == ("settled", local.plan.race)
    assert remote.plan.race.done > remote.plan.race.had("recent")
    assert outcomes(remote) == outcomes(local)
