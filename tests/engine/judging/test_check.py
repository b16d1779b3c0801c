import random

import pytest

from membench.benchmarks.registry import get_benchmark
from membench.engine.judging.check import check_stored
from membench.engine.judging.report_card import load_probes
from membench.jobs.context import JobContext
from membench.model_config import Spending
from membench.records import Question
from membench.reports.compare.verify import verify
from membench.scoring.interface import Judgment
from membench.scoring.judge import FixedJudge
from membench.scoring.judge_probes import plain_probes
from membench.scoring.report_card import mark, mark_check
from membench.scoring.rules import Rules
from membench.settings import load_settings
from membench.spec import JudgeSpec
from membench.store.tables import JudgingPass
from tests.support.engine import MODEL, card_of, database, resume_here, run_here
from tests.support.judging import demo_answers, demo_questions, rejudge_here, score_here, write_lines
from tests.support.pages import open_app
from tests.support.runs import store_run
from tests.support.scorecards import command

JUDGE = JudgeSpec(models=[MODEL])


def pass_rate(probes, accepts, trials=400):
    rng = random.Random(0)

    def result():
        verdicts = ["correct" if rng.random() < accepts[probe.right] else "wrong" for probe in probes]
        return mark_check([(p, Judgment(v, None, [])) for p, v in zip(probes, verdicts, strict=True)])[0]

    return sum(result() == "pass" for _ in range(trials)) / trials


@pytest.mark.parametrize("golds", [1, 3, 40])
def test_a_careless_judge_fails_and_a_good_one_passes_however_few_the_golds(golds):
    probes = plain_probes(Rules(), JUDGE, demo_questions()[:golds])
    assert 16 <= len(probes) <= 24 and sum(probe.right for probe in probes) * 2 == len(probes)
    assert pass_rate(probes, (1, 1), 1) == pass_rate(probes, (0, 0), 1) == 0
    assert pass_rate(probes, (0.5, 0.5)) <= 0.01
    assert pass_rate(probes, (0.02, 0.98)) >= 0.98


def test_a_rubric_is_probed_with_one_call_and_a_multiple_choice_with_none():
    question = Question("q", "In what order?", "event_ordering", "8 weeks", details={"rubric": ["a", "b"]})
    rules, listener = get_benchmark("beam").rules, FixedJudge(True)
    probe = plain_probes(rules, JUDGE, [question])[0]
    assert rules.grade(probe.question, probe.prediction, listener).items == [("8 weeks", 1)]
    choice = Question("q", "Which?", "any", "(a) This", details={"letter": "a"})
    assert plain_probes(get_benchmark("personamem").rules, JUDGE, [choice]) == []


@pytest.mark.slow
def test_the_run_pays_for_the_check_once_for_each_judge_prompt_and_option(model_server):
    run = run_here(limit=3, answer_model=MODEL)
    card = card_of(run)
    check, usage = card.judging.check, card.systems[0].usage
    assert (card.judge_standing, check.probes, usage["judge"].calls) == ("trusted", 24, 3)
    assert check.cost_usd > 0
    assert run.job.spent_usd == pytest.approx(check.cost_usd + sum(each.cost_usd for each in usage.values()))
    assert verify(card).differences == []
    again = card_of(run_here(limit=4, answer_model=MODEL)).judging.check
    assert (again.result, again.cost_usd) == ("pass", 0)
    for change in (
        {"style": "lenient"},
        {"double_check": True},
        {"terms": {"model_options": {"": {"seed": 1}}}},
    ):
        check = card_of(rejudge_here(run, **change)).judging.check
        assert check.result == "pass" and check.cost_usd > 0


@pytest.mark.slow
def test_a_failed_check_changes_no_exit_status(model_server):
    model_server.reply = lambda call: "YES"
    answers = write_lines("a.jsonl", demo_answers(4))
    printed = command("score", "--benchmark", "demo", "--answers", answers, "--judge-model", MODEL)
    assert "failed its check" in printed


def test_a_check_that_the_budget_stops_is_not_verified_and_is_not_remembered(model_server):
    answers = write_lines("a.jsonl", demo_answers(2))
    run = score_here(answers, MODEL, prices={MODEL: (100, 0)}, budget=0.2, workers=1)
    assert (run.state, card_of(run).judge_standing) == ("finished", "not_verified")
    assert run.job.spent_usd <= 0.2 and "budget" in card_of(run).judging.check.summary
    assert card_of(score_here(answers, MODEL)).judge_standing == "trusted"


def stored_unchecked():
    run = store_run(database(), questions=3, check=None)
    with database().write() as session:
        session.get_one(JudgingPass, (run.id, 1)).prompts = dict(get_benchmark("locomo").rules.judge_prompts)
    return run


@pytest.mark.slow
def test_a_run_stored_earlier_is_checked_on_request_and_a_failure_stays_disclosed(model_server):
    run, good = stored_unchecked(), model_server.reply
    assert (card_of(resume_here(run)).judge_standing, model_server.chats) == ("unchecked", [])
    estimate = check_stored(JobContext(), load_settings(), run.id, Spending(), dry_run=True)
    assert ([line.calls for line in estimate.lines], model_server.chats) == ([24], [])
    model_server.reply = lambda call: "NO"
    assert "rejected 12 of 12" in command("report-card", "--run", "latest", expect=1)
    model_server.reply = good
    assert (
        "failed an earlier check" in check_stored(JobContext(), load_settings(), run.id, Spending()).summary
    )
    assert card_of(run).judge_standing == "trusted"


@pytest.mark.slow
def test_one_button_makes_the_check(model_server):
    run = stored_unchecked()
    app = open_app("Judge", run=run.id).button(f"check:{run.id}").click().run()
    assert not app.exception and card_of(run).judge_standing == "trusted"


@pytest.mark.parametrize(
    ("name", "accepted", "result"), [("vague", 10, "pass"), ("vague", 30, "fail"), ("specific", 10, "fail")]
)
def test_a_full_card_allows_for_the_fair_paraphrases_among_vague_answers(shared, name, accepted, result):
    probes, _ = load_probes(shared / f"data/audit/locomo_judged_wrong_{name}.json", 50, 0)
    taken = [probe for probe in probes if not probe.right][:accepted]
    judged = [(p, Judgment("correct" if p.right or p in taken else "wrong", None, [])) for p in probes]
    assert mark(judged, source="", seed=0).result == result
