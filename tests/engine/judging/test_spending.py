"""The budget, prices, model options and estimate of a report card, a pass, outside answers and a resume."""

import pytest

from membench.engine.judging.rejudge import estimate_pass
from membench.engine.run.resume import resume
from membench.errors import BudgetReached, Cancelled, InputError
from membench.jobs.context import JobContext
from membench.model_config import Spending
from membench.redaction import REDACTED
from membench.reports.compare.repeat import plan_repeat
from membench.reports.compare.verify import verify
from membench.settings import load_settings
from membench.spec import JudgeSpec
from membench.store.jobs import list_jobs
from membench.store.report_cards import list_cards
from membench.store.results import list_passes
from membench.store.runs import get_run, update_run
from tests.support.engine import MODEL, card_of, resume_here, run_here
from tests.support.judging import demo_answers, rejudge_here, report_card_here, score_here, write_lines
from tests.support.scorecards import command

UNPRICED = "my-own-model"
SECRET = {"": {"api_key": "hunter2-hunter2"}}


@pytest.fixture
def answers():
    return write_lines("theirs.jsonl", demo_answers(6))


def listening():
    warnings = []
    return JobContext(lambda kind, value: kind == "warning" and warnings.append(value)), warnings


def calls_of(estimate):
    return sum(line.calls for line in estimate.lines)


def left_of(run, **changes):
    return resume(JobContext(), load_settings(), run.id, [], changes, dry_run=True)


def test_a_card_stopped_by_its_budget_is_carried_on_and_the_next_card_pays_afresh(db, model_server):
    model_server.reply = lambda call: "YES"
    prices = {MODEL: (100, 0)}
    whole = report_card_here(limit=8, spending=Spending(prices=prices), dry_run=True)
    assert (list_jobs(db), model_server.calls) == ([], [])
    job, warnings = listening()
    with pytest.raises(BudgetReached):
        report_card_here(limit=8, job=job, spending=Spending(budget=whole.known_usd / 2, prices=prices))
    (paused,) = list_jobs(db)
    assert (paused.state, list_cards(db)) == ("paused", []) and "above the budget" in warnings[0]
    assert 0 < paused.spent_usd <= paused.cap_usd
    left = report_card_here(limit=8, spending=Spending(budget=paused.cap_usd, prices=prices), dry_run=True)
    assert calls_of(whole) - len(model_server.chats) <= calls_of(left) < calls_of(whole)
    assert "spent so far" in left.warnings[0]

    card = report_card_here(limit=8, spending=Spending(prices=prices))
    (finished,) = list_jobs(db)
    assert card.calls == len(model_server.chats) == calls_of(whole)
    assert card.cost_usd == pytest.approx(finished.spent_usd)
    report_card_here(limit=8)
    assert len(model_server.chats) == 2 * card.calls


def test_a_cancelled_card_is_not_stored_and_lends_no_verdict_to_other_options(db, model_server):
    job = JobContext()
    model_server.reply = lambda call: job.stop.set() or "YES"
    with pytest.raises(Cancelled):
        report_card_here(limit=2, job=job)
    card = report_card_here(limit=2, spending=Spending(model_options={"": {"seed": 7}}))
    assert [each.state for each in list_jobs(db)] == ["finished", "cancelled"]
    assert sum(call.body.get("seed") == 7 for call in model_server.chats) == card.calls
    assert "seed=7" in card.summary and len(list_cards(db)) == 1


def test_a_budget_that_cannot_be_kept_is_refused_before_anything_is_stored(db, model_server, answers):
    run = score_here(answers)
    for start in (
        lambda: score_here(answers, UNPRICED, budget=0),
        lambda: rejudge_here(run, UNPRICED, budget=0),
        lambda: report_card_here(JudgeSpec(models=[UNPRICED]), spending=Spending(budget=0)),
    ):
        with pytest.raises(InputError, match="--price"):
            start()
    assert (len(list_jobs(db)), list_passes(db, run.id), model_server.calls) == (1, [], [])
    assert get_run(db, run.id).spec == run.spec


def test_a_pass_is_estimated_with_what_the_run_has_spent(db, model_server, answers):
    run = score_here(answers, MODEL)
    judge, budget = JudgeSpec(models=[MODEL], double_check=True), run.job.spent_usd * 2.5
    estimate = estimate_pass(JobContext(), load_settings(), run.id, judge, Spending(budget=budget))
    assert calls_of(estimate) == 2 * (6 + 24) and estimate.known_usd < budget
    assert (get_run(db, run.id).revision, len(model_server.chats)) == (run.revision, 6 + 24)
    job, warnings = listening()
    rejudge_here(run, job=job, budget=budget, double_check=True)
    assert warnings == estimate.warnings and "spent so far" in warnings[0]


def test_the_terms_of_a_pass_are_added_to_the_runs_and_disclosed(model_server, answers):
    run = score_here(answers, MODEL, prices={MODEL: (1, 2)}, model_options={"": {"seed": 1}})
    run = rejudge_here(
        run, UNPRICED, terms={"prices": {UNPRICED: (3, 4)}, "model_options": {"": {"top_p": 1}}}
    )
    assert run.spec.prices == {MODEL: (1, 2), UNPRICED: (3, 4)}
    assert run.spec.model_options == {"": {"seed": 1}, UNPRICED: {"top_p": 1}}
    assert model_server.chats[-1].body.items() >= {"seed": 1, "top_p": 1}.items()
    card = card_of(run)
    assert any(
        "For pass 2" in each and "from seed=1 to seed=1, top_p=1" in each for each in card.disclosure.notes
    )
    assert verify(card).differences == []


def test_a_secret_option_is_asked_for_again_and_its_mask_is_never_sent(db, model_server):
    run = run_here(limit=2, answer_model=MODEL, budget=0, model_options=SECRET)
    for start in (
        lambda: resume_here(run, budget=1),
        lambda: resume_here(run, model_options=run.spec.model_options),
    ):
        with pytest.raises(InputError, match="Give it again: --model-option 'api_key="):
            start()
    run = resume_here(run, budget=1, model_options=SECRET)
    with pytest.raises(InputError, match="Give it again"):
        rejudge_here(run)
    run = rejudge_here(run, terms={"model_options": SECRET})
    assert [call.body["api_key"] for call in model_server.chats] == [SECRET[""]["api_key"]] * (6 + 24)
    card = card_of(run)
    assert "hunter2" not in card.model_dump_json() and not any(
        "changed from" in each for each in card.disclosure.notes
    )
    assert run.spec.model_options[""] == {"api_key": REDACTED}


def test_a_repeat_takes_a_secret_option_from_the_user(model_server):
    card = card_of(run_here(limit=1, answer_model=MODEL, model_options=SECRET))
    with pytest.raises(InputError, match="--model-option api_key=VALUE"):
        plan_repeat(card, load_settings())
    same = plan_repeat(card, load_settings(), model_options=SECRET)
    assert (same.spec.model_options, same.notes) == (SECRET, [])
    assert plan_repeat(card, load_settings(), model_options=SECRET | {MODEL: {"seed": 1}}).notes


@pytest.mark.parametrize("way", [{"budget": "none"}, {"prices": {UNPRICED: (0, 0)}}])
def test_a_stored_budget_that_cannot_be_kept_has_two_ways_forward(db, model_server, way):
    run = run_here(limit=2, answer_model=UNPRICED, budget=0, prices={UNPRICED: (1, 1)})
    update_run(db, run.id, spec_json=run.spec_json | {"prices": {}})  # As 0.2.0 allowed.
    with pytest.raises(InputError) as refusal:
        resume_here(run)
    assert "--price" in str(refusal.value) and "--budget none" in str(refusal.value)
    assert resume_here(run, **way).state == "finished"


def test_a_resume_estimates_only_what_is_left_and_discloses_a_new_option(db, model_server):
    run = run_here(limit=6, answer_model=MODEL, budget=0.5, prices={MODEL: (150, 0)}, workers=1)
    paid = len(model_server.chats)
    estimate = left_of(run)
    assert 0 < paid < 12 and calls_of(estimate) == 12 + 24 - paid and "spent so far" in estimate.warnings[0]
    assert get_run(db, run.id).revision == run.revision
    run = resume_here(run, budget="none", model_options={"": {"seed": 3}})
    assert len(model_server.chats) == 12 + 24 and left_of(run).lines == []
    assert any(
        "On a resume" in each and "from none to seed=3" in each for each in card_of(run).disclosure.notes
    )


@pytest.mark.slow
def test_the_commands_estimate_without_spending_or_storing(db, model_server, answers):
    run = run_here(limit=2, answer_model=MODEL)
    calls, judging = len(model_server.calls), ("--judge-model", UNPRICED)
    terms = ("--dry-run", "--budget", "none", "--price", f"{UNPRICED}=1,2", "--model-option", "seed=1")
    for words, said in (
        (("score", "--benchmark", "demo", "--answers", answers, *judging), "About 30 model calls and $"),
        (("rejudge", "latest", *judging), "About 26 model calls and $"),
        (("report-card", "--limit", 2, *judging), "model calls and $"),
        (("resume", "latest"), "No model calls"),
        (("repeat", run.id), "About 28 model calls and $"),
    ):
        assert said in command(*words, *terms)
    assert (len(list_jobs(db)), len(model_server.calls)) == (1, calls)
    assert get_run(db, run.id).revision == run.revision


def test_an_option_for_a_misspelt_model_is_refused_before_any_call(model_server, answers):
    typo = {"gpt-4o-mni": {"seed": 1}}
    run = run_here(limit=1, answer_model=MODEL, budget=0)
    for start in (
        lambda: run_here(limit=1, answer_model=MODEL, model_options=typo),
        lambda: resume_here(run, model_options=typo),
        lambda: score_here(answers, MODEL, model_options=typo),
        lambda: report_card_here(limit=1, spending=Spending(model_options=typo)),
    ):
        with pytest.raises(InputError, match=f"is for gpt-4o-mni, .* Its models are: {MODEL}."):
            start()
    assert not model_server.chats
