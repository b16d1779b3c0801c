"""In a user's own data, a question never sees a message that is dated after it."""

import json
from pathlib import Path

import pytest

from membench.errors import InputError
from membench.reports.compare.verify import verify
from tests.support.engine import MODEL, card_of, database, resume_here, run_here
from tests.support.model_server import Raw, plausible_reply

SAID = {
    "2025-01-10 09:00": "I live in Ghent.",
    "2025-09-01 09:00": "Now I live in Porto.",
    "2025-09-01 09:20": "No, I live in Braga.",
    "2025-12-01 09:00": "These days I live in Leeds.",
}
SEEN = {"2024-01-01": 0, "2025-03-01": 1, "2025-09-01 09:10": 2, "2025-09-01": 3}
COUNTING = """
from membench import Hit
class Counting:
    turns = ()
    def load_sessions(self, sessions):
        self.turns += tuple(turn["text"] for session in sessions for turn in session["turns"])
    def search(self, query):
        return [Hit(text) for text in self.turns]
"""


def own_data(**question):
    messages = [
        {"id": f"m{n}", "date": d, "role": "user", "text": t} for n, (d, t) in enumerate(SAID.items())
    ]
    asked = [{"id": at, "asked_at": at, "question": "Where do I live?", "answer": "Ghent"} for at in SEEN]
    case = {"id": "c", "messages": messages, "questions": [each | question for each in asked]}
    Path("own.json").write_text(json.dumps({"conversations": [case]}), "utf-8")
    return {"benchmark": "custom", "data": "own.json", "k": 10}


def seen(run, system):
    return {row.id: len(row.retrieved) for row in card_of(run).questions if row.system == system}


@pytest.mark.slow
def test_each_question_sees_just_its_past_and_the_history_is_ingested_once():
    Path("counting.py").write_text(COUNTING, "utf-8")
    run = run_here("bm25", "full-context", "counting.py:Counting", **own_data())
    card = card_of(run)
    assert [seen(run, system.name) for system in card.systems] == [SEEN] * 3
    assert [system.written.messages for system in card.systems] == [4] * 3
    assert card.system("bm25").stored.memories == 4
    assert verify(card).ok


@pytest.mark.slow
def test_a_resume_does_not_search_a_kept_memory_that_holds_the_future(model_server):
    model_server.reply = lambda call: Raw(400, {"error": {"message": "No."}})
    run = run_here("bm25", judge_models=[MODEL], keep=True, reader="agentic", **own_data())
    assert database().rows("SELECT DISTINCT status, context_key FROM result") == [("error", None)]
    model_server.reply = plausible_reply
    assert seen(resume_here(run), "bm25") == SEEN
    with pytest.raises(InputError, match="dated after the question"):
        run_here("bm25", eval_only=run.id, **own_data())


@pytest.mark.slow
def test_a_stopped_run_adds_the_rest_to_the_memory_that_it_had_begun(model_server):
    def refuses_later(call):
        later = "Porto" in call.prompt
        return Raw(401, {"error": {"message": "Bad key."}}) if later else plausible_reply(call)

    model_server.reply = refuses_later
    run = run_here("bm25", judge_models=[MODEL], **own_data())
    assert (run.state, database().rows("SELECT status, turns FROM memory")) == ("paused", [("ready", 2)])
    model_server.reply = plausible_reply
    assert seen(resume_here(run), "bm25") == SEEN
    assert database().rows("SELECT turns FROM memory") == [(4,)]


def test_evidence_from_after_the_question_is_refused():
    with pytest.raises(InputError, match="'m3' is dated after the question"):
        run_here("oracle", **own_data(evidence=["m3"]))
