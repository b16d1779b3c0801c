"""Correcting or dropping a gold after the run."""

import json
import re
from pathlib import Path

import pytest

from membench.engine.judging.repair import repair
from membench.errors import InputError, MembenchError
from membench.jobs.context import JobContext
from membench.model_config import Spending
from membench.reports.compare.conditions import mismatches
from membench.reports.compare.verify import verify
from membench.reports.render.suspects import suspect_golds
from membench.reports.scorecard import Report
from membench.settings import load_settings
from tests.support.engine import MODEL, card_of, run_here
from tests.support.model_server import is_judging, plausible_reply
from tests.support.pages import click, labelled, open_app, text_of

pytestmark = pytest.mark.slow


def own_run(*systems, **fields):
    said = ["My shop is in Ghent.", "Correction: my shop is in Porto.", "We seat 24 people."]
    questions = [
        {"id": "town", "question": "Where is my shop?", "answer": "Gent", "evidence": ["m0"]},
        {"id": "seats", "question": "How many people do we seat?", "answer": "24", "evidence": ["m2"]},
        {"id": "none", "question": "Who is my landlord?", "unanswerable": True},
    ]
    messages = [{"id": f"m{n}", "role": "user", "text": text} for n, text in enumerate(said)]
    Path("own.json").write_text(
        json.dumps({"id": "c", "messages": messages, "questions": questions}), "utf-8"
    )
    return run_here(*systems or ("bm25", "full-context"), benchmark="custom", data="own.json", k=5, **fields)


@pytest.fixture
def server(model_server):
    def reply(call):
        if is_judging(call):
            return plausible_reply(call)
        asked = re.findall(r"^Question: (\w+)", call.prompt, re.MULTILINE)[-1]
        return {"Where": "Porto", "How": "24"}.get(asked, "Not mentioned")

    model_server.reply = reply
    return model_server


def fix(run, question, gold, **spending):
    return repair(JobContext(), load_settings(), run.id, question, gold, Spending(**spending))


def suspects(run):
    return {each.id: each.why for each in suspect_golds(Report.of_scorecard(card_of(run)))}


@pytest.mark.parametrize(("rival", "why"), [("full-context", "full-context"), ("recent", "Every system")])
def test_only_the_corrected_question_is_judged_again_and_the_scorecard_says_so(server, rival, why):
    run = own_run("bm25", rival, judge_models=[MODEL])
    before, calls = card_of(run), len(server.chats)
    assert list(suspects(run)) == ["town"]
    assert suspects(run)["town"].startswith(why)
    with pytest.raises(MembenchError, match="budget"):
        fix(run, "town", "Porto", budget=1e-9)
    assert card_of(run) == before
    fix(run, "town", "Porto")
    fix(run, "town", "Porto")
    after = card_of(run)
    assert [is_judging(call) and "my shop" in call.prompt for call in server.chats[calls:]] == [True] * 2
    assert [(row.outcome, row.scores["f1"]) for row in after.questions if row.id == "town"] == [
        ("correct", 1)
    ] * 2
    assert not suspects(run)
    assert "the user corrected 1 gold" in " ".join(after.warnings)
    assert verify(after).differences == []
    assert [each.condition for each in mismatches([before, after])] == ["set of golds"]
    after.disclosure.gold_edits[0].now = "Braga"
    assert "disclosed edits" in verify(after).differences[0]


def test_a_keyless_run_is_rescored_and_a_dropped_question_can_come_back():
    run = own_run()
    assert "leave out 1 unanswerable question. Declining needs a reader" in " ".join(card_of(run).warnings)
    fix(run, "town", "Porto")
    before = card_of(run)
    assert [row.outcome for row in before.questions if row.id == "town"] == ["correct"] * 2
    fix(run, "seats", None)
    dropped = card_of(run)
    assert {row.id for row in dropped.questions} == {"town", "none"}
    assert dropped.coverage_reasons == ["questions that the user dropped after the run: 1"]
    assert verify(dropped).differences == verify(before).differences == []
    fix(run, "seats", "24")
    assert card_of(run).questions == before.questions
    assert not mismatches([before, card_of(run)])


def test_a_benchmarks_gold_cannot_be_changed():
    with pytest.raises(InputError, match="Only your own data"):
        fix(run_here(limit=1), "any", "other")


def test_a_suspect_gold_is_corrected_on_the_questions_page(server):
    own_run(judge_models=[MODEL])
    assert "1 question " in text_of(click(open_app("Questions"), "Check them"))
    app = open_app("Questions", question="town")
    assert "full-context answers: Porto" in text_of(app)
    labelled(app.text_input, "The right answer").set_value("Porto")
    assert "Verdicts given again: 2. The data file is unchanged" in text_of(click(app, "Correct the gold"))


def test_a_repair_is_estimated_for_free_and_takes_a_secret_model_option_again(server):
    secret = {"": {"api_key": "hunter2-hunter2"}}
    run = own_run("bm25", judge_models=[MODEL], model_options=secret)
    before, calls = card_of(run), len(server.chats)
    for gold, expected in (("Porto", 1), (None, 0)):
        estimate = repair(JobContext(), load_settings(), run.id, "town", gold, Spending(), dry_run=True)
        assert sum(line.calls for line in estimate.lines) == expected
    with pytest.raises(InputError, match="Give it again"):
        fix(run, "town", "Porto")
    with pytest.raises(InputError, match="Give no others"):
        fix(run, "town", "Porto", model_options={"": {"seed": 1}})
    assert (card_of(run), len(server.chats)) == (before, calls)
    fix(run, "town", "Porto", model_options=secret)
    assert server.chats[calls].body["api_key"] == "hunter2-hunter2"
