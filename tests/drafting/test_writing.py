"""The model path, against a scripted stand-in."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from membench.drafting.job import preview_draft, start_draft, start_estimate
from membench.drafting.questions import CATEGORIES, DraftQuestion, Evidence
from membench.drafting.review import DraftReview
from membench.drafting.spec import DraftSpec
from membench.drafting.writing.checks import Drop
from membench.drafting.writing.estimate import destination
from membench.drafting.writing.later import LATER_TOKENS, later_prompt
from membench.drafting.writing.prompt import Proposal, read_proposal
from membench.errors import InputError, MembenchError
from membench.models.tokens import estimate_tokens
from membench.records import Case
from membench.settings import load_settings
from tests.support.drafts import draft_here, is_writing, write_logs, writing_reply
from tests.support.engine import MODEL, card_of, run_here
from tests.support.model_server import Raw, is_judging

PRICES = {MODEL: (1.0, 1.0)}
GOOD = "Question: What marks box p0s0m0?\nAnswer: 7000\nEvidence: 1"


@pytest.fixture
def server(model_server):
    model_server.reply = writing_reply
    write_logs()
    return model_server


def test_kept_questions_have_real_evidence_and_the_scorecard_names_the_model(server):
    result = draft_here(write_logs(3, 6), model=MODEL, questions=12, prices=PRICES)
    questions = DraftReview(result.path).questions
    assert len(questions) == 12
    assert set(result.categories) == set(CATEGORIES)
    assert all(any(q.answer in turn.text for turn in q.evidence) for q in questions if not q.unanswerable)
    assert all(bool(q.outdated) == (q.category == "changed") for q in questions)
    assert result.calls == len(server.chats)
    card = card_of(run_here("oracle", benchmark="custom", data=str(result.path)))
    assert f"12 are model-written, by {MODEL}" in card.disclosure.dataset.notes[0]
    assert card.systems[0].metrics["recall_at_k"].value == 1


def test_the_model_never_sees_planted_text(server):
    result = draft_here(model=MODEL, questions=3, plant=6, prices=PRICES)
    planted = [q for q in DraftReview(result.path).questions if q.origin == "planted" and q.evidence]
    assert len(planted) == 10
    assert not any(q.evidence[0].text in call.prompt for q in planted for call in server.chats)


@pytest.mark.parametrize(
    ("written", "reader", "reason"),
    [
        ("NONE", None, Drop.NONE_FOUND),
        ("Here is a poem.", None, Drop.UNREADABLE),
        (GOOD.replace("Evidence: 1", "Evidence: 1, 99"), None, Drop.NO_EVIDENCE),
        (GOOD.replace("Evidence: 1", ""), None, Drop.NO_EVIDENCE),
        (GOOD.replace("What marks", "Does 7000 mark"), None, Drop.GIVES_ANSWER),
        (GOOD.replace("Evidence: 1", "Evidence: 3"), None, Drop.NOT_ANSWERED),
        (GOOD, "It is 8000", Drop.NOT_ANSWERED),
        (GOOD, "It is 7000", Drop.GUESSABLE),
        (Raw(400, {"error": {"message": "No."}}), None, Drop.CALL_FAILED),
    ],
)
def test_each_fault_drops_the_question_and_is_counted(server, written, reader, reason):
    def reply(call):
        if is_writing(call):
            return written
        return reader if reader and not is_judging(call) else writing_reply(call)

    server.reply = reply
    result = draft_here(write_logs(1, 1), model=MODEL, questions=1, plant=1, prices=PRICES)
    # The second try is about a change, and these replies cite no old value.
    assert result.dropped in ({reason: 3}, {reason: 2, Drop.NO_OLD_VALUE: 1})
    assert f"dropped: 3 of 3 ({result.dropped[reason]} because {reason}" in " ".join(result.notes)
    assert "Only 0 of the 1" in " ".join(result.warnings)


def test_repeats_and_one_step_and_answerable_questions_are_dropped(server):
    def reply(call):
        if "but never is" in call.prompt:
            return "Question: Tell me the number on box p0s0m1\nAnswer: Not mentioned\nEvidence: 1"
        return GOOD if is_writing(call) else writing_reply(call)

    server.reply = reply
    result = draft_here(write_logs(1, 1), model=MODEL, questions=6, prices=PRICES)
    assert result.categories == {"fact": 1}
    assert result.dropped == {Drop.DUPLICATE: 2, Drop.NO_OLD_VALUE: 1, Drop.ONE_STEP: 1, Drop.HAS_ANSWER: 1}


@pytest.mark.parametrize("reply", ["CHANGED", "It stands, or it changed.", ""])
def test_a_gold_that_a_far_later_message_corrects_is_dropped(server, reply):
    correction = "Sorry, crate p0s0m0 was relabelled 9999."
    with write_logs(1, 12, 40).open("a") as file:
        for date, said in (("2024-06-20", correction), ("2025-01-01", "Thanks, that is all for today.")):
            row = {"user_id": "u0", "date": date, "messages": [{"role": "user", "content": said}]}
            print(json.dumps(row), file=file)
    history = draft_here(plant=1, output="history.jsonl")
    sessions = json.loads(history.path.read_text().splitlines()[-1])["sessions"]
    session, turn = next((s, t) for s in sessions for t in s["turns"] if "p0s0m0 reads" in t["text"])
    question = DraftQuestion("", "", "fact", "model", "What marks box p0s0m0?", "7000")
    prompt = later_prompt(Case("", sessions, []), replace(question, evidence=(Evidence.of(session, turn),)))
    assert correction in prompt
    assert estimate_tokens(prompt) < 1.2 * LATER_TOKENS

    server.reply = lambda call: reply + "." if "CHANGED or STANDS" in call.prompt else writing_reply(call)
    result = draft_here(write_logs(2, 3), model=MODEL, questions=6, prices=PRICES)
    assert result.dropped[Drop.CORRECTED] > 0
    assert set(result.categories) == {"unanswerable"}


def test_with_nothing_kept_nothing_is_written(server):
    server.reply = lambda call: "NONE"
    with pytest.raises(MembenchError, match=r"No question was kept.*6 because the model found nothing"):
        draft_here(model=MODEL, questions=2, prices=PRICES)
    assert not Path("draft.jsonl").exists()


def test_a_budget_stops_the_draft_and_a_resume_pays_for_nothing_twice(server, monkeypatch, tmp_path):
    fields = {"model": MODEL, "questions": 12, "prices": PRICES}
    for _ in range(2):
        with pytest.raises(MembenchError, match=r"budget of \$0.004 is reached.*again to resume"):
            draft_here(budget=0.004, **fields)
    sent = sum(len(call.prompt.split()) for call in server.chats)
    assert 0 < sent / 1e6 <= 0.004
    assert not Path("draft.jsonl").exists()
    resumed = draft_here(budget=1, **fields)
    assert resumed.cached_calls > 0
    assert len({call.prompt for call in server.chats}) == len(server.chats)
    monkeypatch.setenv("MEMBENCH_HOME", str(tmp_path / "other"))
    assert (
        draft_here(output="whole.jsonl", workers=1, **fields).path.read_bytes() == resumed.path.read_bytes()
    )


def test_the_estimate_sends_nothing_and_brackets_the_bill(server):
    spec = DraftSpec(logs="logs.jsonl", output="draft.jsonl", model=MODEL, questions=12, prices=PRICES)
    _, estimate = preview_draft(spec, load_settings())
    assert not server.calls
    result = draft_here(**spec.model_dump())
    assert f"logs, redacted, will be sent to {MODEL} at {server.url}, on this machine" in estimate.destination
    assert estimate.calls[0] <= result.calls <= estimate.calls[1]
    assert estimate.cost_usd[0] / 2 <= result.cost_usd <= estimate.cost_usd[1]


def test_the_destination_holds_no_password():
    settings = load_settings(OPENAI_BASE_URL="https://me:hunter2hunter2@models.example/v1")
    said = destination(MODEL, settings, redact=True)
    assert "models.example/v1, outside this machine" in said
    assert "hunter2" not in said


def test_a_rejected_key_stops_the_draft_before_any_excerpt_is_sent(server):
    server.key = "another"
    with pytest.raises(InputError, match="rejected the key"):
        draft_here(model=MODEL, prices=PRICES)
    assert not server.chats


@pytest.mark.slow
def test_the_dashboard_can_estimate_and_draft_in_the_background(server):
    spec = DraftSpec(logs="logs.jsonl", output="draft.jsonl", model=MODEL, questions=4, prices=PRICES)
    estimating, drafting, seen = start_estimate(spec, load_settings()), start_draft(spec, load_settings()), []
    assert estimating.result().cost_usd[0] > 0
    assert sum(drafting.result(lambda *step: seen.append(step)).categories.values()) == 4
    assert seen


@pytest.mark.parametrize(
    "reply",
    [
        "Question: Who?\nAnswer: Dana\nEvidence: 2, 3",
        "Sure!\n\n1. **Question:** Who?\r\n2. **Answer:** Dana\r\n3. **Evidence:** [2] She is 41, and [3]",
        '```json\n{"question": "Who?", "answer": "Dana", "evidence": [2, 3]}\n```',
        '{\n  "question": "Who?",\n  "answer": "Dana",\n  "evidence": [\n    2,\n    3\n  ]\n}',
        "Question: Who?\nAnswer: Dana\nEvidence: 3 and 2\n\nQuestion: Why?\nAnswer: Luck\nEvidence: 1",
    ],
)
def test_replies_are_read_as_models_write_them(reply):
    assert read_proposal(reply) == Proposal("Who?", "Dana", [2, 3], [])
