"""The histories least like LoCoMo's, through the vendors' real SDKs and loopback stand-ins."""

from contextlib import ExitStack

import pytest

from tests.support.engine import card_of, run_here
from tests.support.samples import write_beam_10m, write_perltqa, write_v2
from tests.support.vendors import STAND_INS

pytestmark = pytest.mark.slow


@pytest.fixture
def vendors(monkeypatch):
    with ExitStack() as stack:
        for stand_in in STAND_INS.values():
            server = stack.enter_context(stand_in())
            server.polls_needed = 1
            monkeypatch.setenv(f"{server.variable}_BASE_URL", server.url)
            monkeypatch.setenv(f"{server.variable}_API_KEY", server.key)
        yield list(STAND_INS)


@pytest.mark.parametrize(
    ("benchmark", "write"),
    [("longmemeval-v2", write_v2), ("perltqa", write_perltqa), ("beam", write_beam_10m)],
    ids=["no dates", "some dates", "days without times"],
)
def test_no_system_fails(vendors, model_server, benchmark, write):
    local = ["full-context", "hybrid:embeddings=endpoint,supersede=true"]
    card = card_of(run_here(*vendors, *local, benchmark=benchmark, data=write("data"), limit=3))
    assert [system.counts.correct + system.counts.wrong for system in card.systems] == [3] * 7
