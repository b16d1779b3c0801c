"""Short runs against a real chat model, however poor. Nothing here expects it to be right.

Serve one on an OpenAI-compatible endpoint, and set MEMBENCH_TEST_MODEL_URL and MEMBENCH_TEST_MODEL.
Each test leaves the server's replies in `replies.jsonl`, in its temporary folder.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from membench.reports.compare.verify import verify
from membench.spec import JudgeSpec
from membench.store.changes import ResultKey
from membench.store.results import get_detail, list_usage
from tests.conftest import ROOT
from tests.support.cli import membench, scorecard_of
from tests.support.engine import card_of, database, run_here
from tests.support.judging import rejudge_here, report_card_here

URL, MODEL = os.environ.get("MEMBENCH_TEST_MODEL_URL"), os.environ.get("MEMBENCH_TEST_MODEL")
pytestmark = [
    pytest.mark.skipif(not (URL and MODEL), reason="Set MEMBENCH_TEST_MODEL_URL and MEMBENCH_TEST_MODEL."),
    pytest.mark.timeout(3600),
]


@pytest.fixture
def served(monkeypatch):
    """The usage that the server reported for each completion, noted by a relay in front of it."""
    usages = []

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = URL.rstrip("/") + self.path.removeprefix("/v1")
            headers = {"Content-Type": "application/json"}
            reply = httpx.request(self.command, url, content=body, headers=headers, timeout=1800)
            if body and reply.is_success:
                usages.append(reply.json()["usage"])
                with Path("replies.jsonl").open("a", encoding="utf-8") as log:
                    print(json.dumps({"request": json.loads(body), "reply": reply.json()}), file=log)
            self.send_response(reply.status_code)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{relay.server_port}/v1")
        monkeypatch.setenv("MEMBENCH_TIMEOUT", "1800")
        yield usages
        relay.shutdown()


def assert_booked_as_served(run, served):
    booked = list_usage(database(), run.id)
    assert sum(row.input_tokens for row in booked) == sum(usage["prompt_tokens"] for usage in served) > 0
    assert sum(row.output_tokens for row in booked) == sum(usage["completion_tokens"] for usage in served)


def test_a_bake_off_a_second_pass_and_a_report_card(served):
    run = run_here("bm25", "no-memory", limit=4, k=3, judge_models=[MODEL], workers=1)
    card = card_of(run)
    assert card.run.state == "finished"
    assert verify(card).differences == []
    for row in card.questions:
        votes = get_detail(database(), ResultKey(run.id, row.system, 0, row.id)).verdicts[0].votes
        assert row.answer
        assert row.outcome == {None: "unjudged", 1: "correct", 0: "wrong"}[votes[-1]["value"]]
    assert card.judging.check.probes == 24
    # The check comes last, and is no system's usage.
    assert_booked_as_served(run, served[: sum(row.calls for row in list_usage(database(), run.id))])

    run = rejudge_here(run, MODEL, style="lenient")
    assert {len(row.verdicts) for row in card_of(run).questions} == {2}

    before = len(served)
    judge = JudgeSpec(models=(MODEL,), style=card_of(run).judging.style)
    assert report_card_here(judge, limit=4).calls == len(served) - before
    tested = card_of(run)
    assert tested.judging.report_card


def three_sessions():
    """Write the first half of one demo conversation, with the questions that it answers."""
    case = json.loads((ROOT / "data/demo.json").read_text(encoding="utf-8"))[-1]
    later = ("session_4", "session_5", "session_6")
    case["conversation"] = {
        key: part for key, part in case["conversation"].items() if not key.startswith(later)
    }
    case["qa"] = [each for each in case["qa"] if max(each["evidence"]) < "D4"]
    Path("three.json").write_text(json.dumps([case]), encoding="utf-8")
    return "three.json"


@pytest.mark.timeout(3 * 3600)
def test_a_bake_off_in_which_the_real_mem0_extracts(served):
    """The server's context must be 12,000 tokens or more, since Mem0's instructions take 8,400."""
    card = scorecard_of(
        *("--benchmark", "locomo", "--data", three_sessions(), "--workers", 1),
        *(
            "--adapter",
            "mem0:embeddings=local,batch_turns=12,max_tokens=700",
            "--adapter",
            "bm25",
            "--judge-model",
            MODEL,
        ),
        expect=None,  # A poor judge may leave an answer unjudged.
    )
    assert card["run"]["state"] == "finished"
    membench("verify", "scorecard.json")

    memories = json.loads(membench("memories", "latest", "--system", "mem0", "--json").stdout)
    replies = Path("replies.jsonl").read_text(encoding="utf-8").splitlines()
    written = " ".join(json.loads(line)["reply"]["choices"][0]["message"]["content"] for line in replies)
    assert memories
    assert all(json.dumps(memory["text"], ensure_ascii=False) in written for memory in memories)
    assert all(row["answer"] for row in card["questions"])
    assert all(row["cause"] for row in card["questions"] if row["outcome"] == "wrong")

    pick = json.loads(membench("bill", "latest", "--json").stdout)["decision"]["pick"]
    assert pick is None, "Seven questions on one conversation can settle nothing."


def test_a_prompt_beyond_the_context_is_an_error_and_is_still_booked(served, shared):
    """The server's context must be under 20,000 tokens. Ollama then cuts the prompt and reports no error."""
    data = shared / "data/locomo/locomo10.json"
    run = run_here("full-context", benchmark="locomo", data=data, limit=1, answer_model=MODEL, workers=1)
    (row,) = card_of(run).questions
    assert row.outcome == "error"
    assert "context" in row.error
    if served:
        assert "OLLAMA_CONTEXT_LENGTH" in row.error
        assert_booked_as_served(run, served)
