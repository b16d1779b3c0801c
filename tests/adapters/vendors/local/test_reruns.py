"""A rerun of a real SDK, through the engine, reuses its ingestion."""

import pytest

from tests.support.engine import MODEL, card_of, database, outcomes, run_here

pytestmark = pytest.mark.slow


def test_a_rerun_of_mem0_has_the_same_results_and_list_cost_and_no_write_time(server):
    first = run_here("mem0", limit=1, answer_model=MODEL)
    server.calls.clear()
    again = run_here("mem0", limit=1, answer_model=MODEL)
    assert [call.path for call in server.calls] == ["/v1/embeddings"]  # The query.
    assert outcomes(again) == outcomes(first)
    paid, reused = (card_of(run).system("mem0") for run in (first, again))
    assert reused.list_cost_usd == pytest.approx(paid.cost_usd)
    timed = dict(database().rows("SELECT run_id, write_s IS NOT NULL FROM memory"))
    assert timed == {first.id: True, again.id: False}
