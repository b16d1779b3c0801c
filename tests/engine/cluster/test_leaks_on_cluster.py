"""A Dask worker holds one case, and still recognises the text of the others."""

import pytest

from tests.engine.cluster.test_cluster import cluster  # noqa: F401
from tests.support.cheats import cheat, drinkers
from tests.support.engine import card_of, run_here


@pytest.mark.slow
def test_a_quotation_of_another_case_is_a_leak(cluster, tmp_path):  # noqa: F811
    run = run_here(cheat("WrongUserUnderOwnIds"), scheduler=cluster.address, **drinkers(tmp_path, users=3))
    assert card_of(run).systems[0].leaks == 2
