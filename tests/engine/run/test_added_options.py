"""A run from before an adapter gained an option still resumes, and its memories can be reused."""

import pytest

from membench.engine.planning.reuse import is_same_system
from membench.store.plan import SystemPlan
from tests.support.adapters import system_of


@pytest.mark.parametrize(
    ("spec", "same"),
    [("zep", True), ("zep:scope=mixed", True), ("zep:scope=facts", False), ("zep:graph=standalone", False)],
)
def test_an_added_option_counts_only_if_given(spec, same):
    stored = SystemPlan(name="zep", adapter="zep", options={"scope": "mixed", "reranker": "cross_encoder"})
    assert is_same_system(stored, system_of(spec)) == same
