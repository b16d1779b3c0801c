"""A LoCoMo slice through a real Letta server. `tests/adapters/README.md` says how to start one.

The server's OPENAI_BASE_URL must be http://127.0.0.1:18431/v1, where this test serves a scripted
model, and its OPENAI_API_KEY that of `ModelServer`.
"""

import json
import os

import httpx
import pytest

from tests.support.cli import scorecard_of
from tests.support.conformance import assert_conforms
from tests.support.model_server import ModelServer, plausible_reply

URL = os.environ.get("MEMBENCH_TEST_LETTA_URL")
MODEL = "gpt-4o-mini"
pytestmark = pytest.mark.skipif(not URL, reason="Set MEMBENCH_TEST_LETTA_URL to a Letta server's address.")


def search_then_quote(call):
    if not call.body.get("tools"):
        return plausible_reply(call)
    last = call.body["messages"][-1]
    if last["role"] == "tool":
        return str(last["content"])
    function = {
        "name": "archival_memory_search",
        "arguments": json.dumps({"query": str(last["content"]), "top_k": 1}),
    }
    return {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}


class ClosingServer(ModelServer):
    """Letta 0.16.8 stalls now and then when its model connections are kept alive."""

    def respond(self, call):
        reply = super().respond(call)
        reply.headers["Connection"] = "close"
        return reply


def resources():
    return {item["id"] for kind in ("agents", "archives") for item in httpx.get(f"{URL}/v1/{kind}/").json()}


@pytest.fixture
def models(monkeypatch):
    before = resources()
    with ClosingServer(search_then_quote, port=18431) as server:
        monkeypatch.setenv("LETTA_BASE_URL", URL)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        yield server
    assert resources() == before


@pytest.mark.parametrize("spec", ["letta", "letta:mode=agent"])
def test_conforms(models, spec):
    assert_conforms(spec, model=MODEL)


def test_a_locomo_slice_in_both_modes(models, shared):
    scorecard = scorecard_of(
        *("--benchmark=locomo", f"--data={shared}/data/locomo/locomo10.json", "--case=conv-26", "--limit=12"),
        *("--adapter=letta", "--adapter=letta:mode=agent", f"--answer-model={MODEL}"),
    )
    searched, agent = (system for system in scorecard["systems"] if system["adapter"] == "letta")
    assert (searched["answers_itself"], agent["answers_itself"]) == (False, True)
    assert [each["counts"]["correct"] + each["counts"]["wrong"] for each in (searched, agent)] == [12, 12]
    assert searched["metrics"]["recall_at_k"]["value"] > 0
    rows = [row for row in scorecard["questions"] if row["system"] == searched["name"]]
    assert all(row["evidence_stored"] == row["evidence_total"] for row in rows), "Paging lost passages."
    steps = [call.body["messages"] for call in models.chats if call.body.get("tools")]
    assert len(steps) == 24
    assert all([message["role"] for message in step].count("user") == 1 for step in steps)
