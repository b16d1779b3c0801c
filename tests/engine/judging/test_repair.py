"""Correcting or dropping a gold after the run."""

import json
import re
import threading
from pathlib import Path

import pytest

from membench.engine.judging.repair import latest_repair, repair, start_repair
from membench.errors import InputError, MembenchError
from membench.jobs.context import JobContext
from membench.model_config import Spending
from membench.reports.compare.conditions import mismatches
from membench.reports.compare.verify import verify
from membench.reports.costs import run_cost
from membench.reports.render.opinions import opinions_table
from membench.reports.render.suspects import suspect_golds
from membench.reports.scorecard import Report
from membench.settings import load_settings
from membench.store.opinions import list_opinions, save_opinion
from membench.store.runs import get_run
from membench.store.tables import Opinion
from tests.support.engine import MODEL, card_of, database, run_here
from tests.support.model_server import Raw, is_judging, plausible_reply
from tests.support.pages import click, drawn, labelled, open_app, text_of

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


def test_no_opinion_outlives_its_gold():
    run = own_run()
    for subject in ("town", "seats", "none"):
        about = {"run_id": run.id, "system": "bm25", "repeat": 0, "case_id": "c", "subject": subject}
        said = {"model": MODEL, "request_key": subject, "finding": "doubtful_gold", "reason": ""}
        save_opinion(database(), Opinion(kind="failure", **about, **said))
    fix(run, "town", "Porto")
    fix(run, "seats", None)
    opinions = list_opinions(database(), run.id)
    assert sorted(each.subject for each in opinions) == ["none", "seats"]
    assert [row[-2:] for row in opinions_table(get_run(database(), run.id), opinions).rows] == [["1", "none"]]


def test_a_repair_is_part_of_what_the_run_spent_and_links_to_it(server):
    run = own_run(judge_models=[MODEL], prices={MODEL: (100, 100)})
    before = card_of(run)
    fix(run, "town", "Porto")
    job = latest_repair(database(), run.id)
    assert (job.state, job.done, job.total) == ("finished", 2, 2)
    was, now = (float(re.search(r"\$([\d.]*\d)", run_cost(card))[1]) for card in (before, card_of(run)))
    assert now - was == pytest.approx(job.spent_usd, abs=0.011) and job.spent_usd > 0.03
    run_here(limit=1)
    links = [link.proto.query_string for link in open_app("Runs").get("page_link")]
    assert f"job={job.id}&run={run.id}" in links


@pytest.mark.parametrize("works", [True, False])
def test_a_reloaded_page_follows_a_repair_to_its_end(server, works):
    run, released = own_run(judge_models=[MODEL]), threading.Event()
    server.fault = lambda call: None if released.wait(60) and works else Raw(status=503)
    launch = start_repair(run.id, "town", "Porto", load_settings(), Spending())
    launch.wait_started()
    app = open_app("Questions", question="town")
    assert "Cancel" in [button.label for button in app.button]
    released.set()
    launch.wait()
    drawn(app.run())
    assert labelled(app.text_input, "The right answer").value == ("Porto" if works else "Gent")
    assert ("The gold is as it was" in text_of(app)) != works
    assert latest_repair(database(), run.id).state == ("finished" if works else "failed")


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
