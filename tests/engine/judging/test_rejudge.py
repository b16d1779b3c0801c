import random
from itertools import count

import pytest

from membench.engine.judging.discard import discard_pass
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.reports.compare.verify import verify
from membench.reports.costs import run_cost
from membench.reports.listing import list_summaries
from membench.store.changes import ResultKey
from membench.store.jobs import own_job, update_job
from membench.store.progress import stopped_pass
from membench.store.results import get_detail
from tests.support.engine import MODEL, card_of, database, resume_here
from tests.support.judging import coin_flips, demo_answers, rejudge_here, score_here, write_lines
from tests.support.model_server import Raw, is_judging
from tests.support.runs import add_pass, store_run
from tests.support.scorecards import command

pytestmark = pytest.mark.slow
NO_CREDIT = Raw(429, {"error": {"message": "No credit", "code": "insufficient_quota"}})


def verdicts_of(card):
    return {(row.id, each.pass_number): each.verdict for row in card.questions for each in row.verdicts}


def test_a_new_pass_judges_every_answer_afresh_and_nothing_else(model_server):
    """The run's data and systems do not exist, so touching either would fail."""
    run = store_run(
        database(),
        questions=5,
        result=lambda s, r, index: {"status": "error"} if index == 4 else {"answer": s},
    )
    model_server.reply = lambda call: "It differs.\nNO"
    before = card_of(run)
    rejudge_here(run)
    card = card_of(rejudge_here(run))
    assert len(model_server.chats) == 2 * 8 + 24  # The judge is checked once.
    assert all(map(is_judging, model_server.chats))
    assert (card.run.pass_number, card.run.state) == (3, "finished")
    assert [(system.counts.wrong, system.counts.error) for system in card.systems] == [(4, 1)] * 2
    assert verdicts_of(before).items() <= verdicts_of(card).items()
    assert [each.judge for each in card.questions[0].verdicts] == ["judge-model", MODEL, MODEL]
    vote = get_detail(database(), ResultKey(run.id, "alpha", 0, "q0")).verdicts[-1].votes[0]
    assert (vote["judge"], vote["reply"]) == (MODEL, "It differs.\nNO")


def test_every_kind_of_judge_is_disclosed(model_server):
    run = store_run(database(), {"a": 1}, questions=1)
    own = "Mine.\nGold answer: {gold}\nPrediction: {prediction}"
    rejudge_here(run, style="lenient")
    rejudge_here(run, MODEL, "gpt-4o", "gpt-4.1-mini", double_check=True)
    card = card_of(rejudge_here(run, prompt=own))
    _, lenient, panel, custom = card.disclosure.judges
    assert len(model_server.chats) == (1 + 16) + 3 * 2 * (1 + 10) + (1 + 16)  # An answer, and its probes.
    assert (lenient.style, len(panel.models), panel.double_check, custom.own_prompt) == (
        "lenient",
        3,
        True,
        own,
    )
    assert len({each.prompts["default"] for each in (lenient, panel, custom)}) == 3
    assert card.disclosure.prompts["judge/4/default"].text == own


def test_no_sequence_of_rejudging_keeps_only_the_favourable_verdicts(model_server):
    """Whole passes, passes stopped at the first NO, mumbled NOs and resumes, under a coin-flip judge."""
    rng, coin = random.Random(0), coin_flips()
    model_server.reply = coin
    run = score_here(write_lines("a.jsonl", demo_answers(12)), MODEL, workers=1)
    settled = verdicts_of(card_of(run))
    for step in rng.sample(["whole", "stopped", "mumbled", "resume"] * 2, 8):
        instead = {"stopped": NO_CREDIT, "mumbled": "Hmm."}.get(step, "NO")
        model_server.reply = lambda call, instead=instead: "YES" if coin(call) == "YES" else instead
        card = card_of(resume_here(run) if step == "resume" else rejudge_here(run))
        verdicts = verdicts_of(card)
        assert settled.items() <= verdicts.items()
        settled = {key: verdict for key, verdict in verdicts.items() if verdict != "unjudged"}
        assert [row.outcome for row in card.questions] == [
            verdicts[row.id, card.run.pass_number] for row in card.questions
        ]
        (system,) = card.systems
        assert system.counts.correct + system.counts.wrong == 12 or system.bounds
        assert verify(card).differences == []


def test_a_stopped_pass_counts_only_once_a_resume_has_made_it_whole(model_server):
    run = store_run(database(), {"a": 0}, questions=6, spec={"workers": 1})
    job, calls = JobContext(), count(1)
    model_server.reply = lambda call: (next(calls) == 3 and job.stop.set()) or "YES"
    card = card_of(rejudge_here(run, job=job))
    assert (card.run.pass_number, card.systems[0].counts.wrong, card.coverage) == (1, 6, "complete")
    assert (card.run.state, card.systems[0].causes.get("judges_disagree")) == ("finished", None)
    assert "Judging pass 2 is incomplete, so none of its verdicts are used." in card.warnings
    card = card_of(resume_here(run))
    assert (card.run.pass_number, card.systems[0].counts.correct, card.coverage) == (2, 6, "complete")


def test_a_pass_without_verdicts_is_disclosed_and_concludes_nothing(model_server):
    model_server.reply = lambda call: "Hmm."
    card = card_of(rejudge_here(store_run(database(), {"a": 1, "b": 0}, questions=10)))
    assert (card.run.pass_number, card.headline.winner, card.coverage) == (1, "a", "complete")
    assert [(each.conclusive, each.leader) for each in card.passes] == [(True, "a"), (False, None)]
    assert "Judging pass 2 judged too few answers, so none of its verdicts are used." in card.warnings
    assert not any("changes with" in text for text in card.warnings)


@pytest.mark.parametrize(
    "refusal",
    [
        Raw(404, {"error": {"message": "No such model", "code": "model_not_found"}}),
        Raw(400, {"error": {"message": "No such model"}}),
    ],
    ids=["halts", "fails each call"],
)
def test_a_mistyped_judge_leaves_a_finished_run_as_it_was(model_server, refusal):
    run = store_run(database(), questions=2)
    before = card_of(run)
    model_server.reply = lambda call: refusal
    after = rejudge_here(run, budget=5)
    assert model_server.chats
    assert (after.state, card_of(after)) == ("finished", before)


def test_the_command_names_a_mistyped_judge(model_server):
    run = store_run(database(), questions=2)
    model_server.reply = lambda call: Raw(404, {"error": {"message": "Unknown", "code": "model_not_found"}})
    printed = command("rejudge", run.id, "--judge-model", "gtp-4o", expect=2)
    assert "no pass was added" in printed
    assert "gtp-4o" in printed


def test_a_budget_caps_a_pass(model_server):
    run = rejudge_here(store_run(database(), questions=2), budget=0)
    assert (run.state, model_server.chats, card_of(run).run.pass_number) == ("finished", [], 1)
    assert "budget" in stopped_pass(database(), run.id)


@pytest.mark.parametrize(
    ("options", "judge", "cause"),
    [
        ({"judged": False}, {}, "no answers to judge"),
        ({"result": lambda *_: {"status": "pending"}}, {}, "Finish it first"),
        ({}, {"prompt": "Is {prediction} right?"}, "lacks {gold}"),
        ({"spec": {"benchmark": "beam"}}, {"style": "lenient"}, "does not apply"),
    ],
)
def test_a_refused_pass_leaves_no_trace(model_server, options, judge, cause):
    run = store_run(database(), questions=2, **options)
    before = card_of(run)
    with pytest.raises(InputError, match=cause):
        rejudge_here(run, **judge)
    assert (card_of(run), model_server.chats) == (before, [])


def test_a_run_in_progress_cannot_be_rejudged(model_server):
    run = store_run(database())
    with own_job(database(), run.id), pytest.raises(InputError, match="still running"):
        rejudge_here(run)


def test_a_killed_extra_pass_leaves_the_run_finished(model_server):
    run = rejudge_here(store_run(database(), questions=2), budget=0)
    update_job(database(), run.id, state="running")  # And nobody owns it.
    assert card_of(run).run.state == "finished"
    assert "ended unexpectedly" in stopped_pass(database(), run.id)


def test_the_command_says_how_to_go_on_from_a_stopped_pass(model_server):
    run = store_run(database(), questions=2)
    printed = command("rejudge", run.id, "--judge-model", MODEL, "--budget", 0, expect=1)
    assert f"membench rejudge {run.id} --discard 2" in printed
    command("rejudge", run.id, "--discard", 2)
    assert (resume_here(run, budget=1).state, model_server.chats) == ("finished", [])


def test_a_discarded_pass_counts_for_nothing_and_is_disclosed_with_its_scores(model_server):
    run = store_run(database(), {"a": 1, "b": 0}, questions=10)
    before = card_of(run)
    add_pass(database(), run, lambda system, *_: "correct" if system == "b" else "wrong")
    note = discard_pass(database(), run.id, 2)
    card = card_of(run)
    assert (card.systems, card.questions, card.headline) == (
        before.systems,
        before.questions,
        before.headline,
    )
    assert "a 0.0%, b 100.0%" in note and note in card.warnings
    assert verify(card).differences == []
    for number, cause in ((1, "first pass"), (2, "no pass 2")):
        with pytest.raises(InputError, match=cause):
            discard_pass(database(), run.id, number)
    assert card_of(rejudge_here(run)).run.pass_number == 3


def test_discarding_a_pass_gives_no_money_back(model_server):
    run = rejudge_here(store_run(database(), questions=4))
    before = card_of(run)
    discard_pass(database(), run.id, 2)
    assert before.disclosure.judges[-1].check.cost_usd > 0
    assert run_cost(card_of(run)) == run_cost(before)


def test_discarding_frees_a_run_that_an_earlier_release_left_cancelled_in_a_pass():
    run = store_run(database(), questions=4, state="cancelled")
    add_pass(database(), run, lambda system, repeat, index: None if index else "wrong")
    discard_pass(database(), run.id, 2)
    assert [(each["state"], each["coverage"]) for each in list_summaries(database())] == [
        ("finished", "complete")
    ]
