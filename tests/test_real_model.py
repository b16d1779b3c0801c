"""A short run against a real chat model, however poor. Nothing here expects it to be right.

Serve one on an OpenAI-compatible endpoint, and set MEMBENCH_TEST_MODEL_URL and MEMBENCH_TEST_MODEL.
"""

import os

import pytest

from membench.engine.judging.report_card import run_report_card
from membench.reports.compare.verify import verify
from membench.settings import load_settings
from membench.spec import JudgeSpec
from membench.store.changes import ResultKey
from membench.store.results import get_detail
from tests.support.engine import card_of, database, run_here

URL, MODEL = os.environ.get("MEMBENCH_TEST_MODEL_URL"), os.environ.get("MEMBENCH_TEST_MODEL")
pytestmark = [
    pytest.mark.skipif(not (URL and MODEL), reason="Set MEMBENCH_TEST_MODEL_URL and MEMBENCH_TEST_MODEL."),
    pytest.mark.timeout(3600),
]


def test_real_replies_are_recorded_and_the_judge_is_not_flattered(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    monkeypatch.setenv("MEMBENCH_TIMEOUT", "900")
    run = run_here("bm25", limit=3, k=3, judge_model=MODEL, workers=1)
    card = card_of(run)
    assert card.run.state == "finished"
    assert verify(card).differences == []
    for row in card.questions:
        (vote,) = get_detail(database(), ResultKey(run.id, row.system, 0, row.id)).verdicts[0].votes
        assert row.answer
        assert vote["reply"]
        assert row.outcome == {None: "unjudged", 1: "correct", 0: "wrong"}[vote["value"]]
    assert any("never been tested" in warning for warning in card.warnings)

    run_report_card(database(), load_settings(), JudgeSpec(models=(MODEL,)), limit=5)
    tested = card_of(run)
    assert tested.judging.report_card
    assert not any("never been tested" in warning for warning in tested.warnings)
