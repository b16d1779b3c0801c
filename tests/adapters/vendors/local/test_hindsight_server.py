"""Tests against a real Hindsight server. `tests/adapters/README.md` says how to start one.

The server's base URLs for chat and embeddings must be http://127.0.0.1:18432/v1, where these tests serve
a scripted model, and its keys that of `ModelServer`.
"""

import os

import httpx
import pytest

from membench import Query
from tests.support.adapters import opened, session
from tests.support.audits import assert_passes_smallest_audit
from tests.support.conformance import assert_conforms
from tests.support.extraction import extracting_reply
from tests.support.model_server import ModelServer

URL = os.environ.get("MEMBENCH_TEST_HINDSIGHT_URL")
pytestmark = pytest.mark.skipif(not URL, reason="Set MEMBENCH_TEST_HINDSIGHT_URL to a Hindsight server.")


def banks():
    return {bank["bank_id"] for bank in httpx.get(f"{URL}/v1/default/banks", timeout=60).json()["banks"]}


@pytest.fixture(autouse=True)
def models(monkeypatch):
    before = banks()
    monkeypatch.setenv("HINDSIGHT_BASE_URL", URL)
    with ModelServer(extracting_reply, port=18432) as server:
        yield server
    assert banks() == before


def test_conforms():
    assert_conforms("hindsight")


@pytest.mark.parametrize(("spec", "memories"), [("hindsight", 2), ("hindsight:preset=vendor", 1)])
def test_facts_and_observations_name_their_session(spec, memories):
    with opened(spec) as memory:
        memory.load_sessions([session(1, "2023-05-08", "Ines: My parrot is Quill.")])
        hits, listed = memory.search(Query("parrot")), memory.list_memories()
        wordless = memory.search(Query("?!"))
        lengthy = memory.search(Query("Who is the parrot? " * 300))
        memory.delete()
    assert {(hit.source_ids, hit.date[:10]) for hit in hits} == {(("s1",), "2023-05-08")}
    assert ("From the conversation: Ines" in hits[0].text) == ("vendor" in spec)
    assert [hit.source_ids for hit in listed] == [("s1",)] * memories
    assert wordless == []
    assert "Quill" in lengthy[0].text


def test_passes_the_audit():
    assert_passes_smallest_audit("hindsight")
