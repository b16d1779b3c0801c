import json
import random

import numpy as np
import pytest

from membench.reports.audit_model import CheckResult, SystemAudit
from membench.reports.compare.combine import combine
from membench.reports.compare.sources import report_of_document
from membench.reports.decision.assumptions import Assumptions
from membench.reports.decision.pairs import Pairs
from membench.reports.model import Distribution, PhaseUsage, Written
from membench.reports.render.brief import brief_of
from tests.support.picks import SAMPLES, Contest, answers, pick_rate
from tests.support.runs import FLOOR
from tests.support.scorecards import command, document_of, report_of

SAFETY = ("isolation", "erase", "forget", "neighbours")


def twins(system, repeat, index):
    return {"right": index % 4 > 0 and index % 7 > 0}


def audit(**results):
    checks = {name: CheckResult(result=result, detail="") for name, result in results.items()}
    return SystemAudit(name="", adapter="", options={}, sdk_version=None, checks=checks)


def times(p50, n=100):
    return Distribution(n=n, mean=p50, p5=0.5 * p50, p25=0.9 * p50, p50=p50, p75=1.1 * p50, p95=1.5 * p50)


def change(card, name, *, cost=..., search=None, **fields):
    """`cost` is that of all its answers, or None for a hidden one."""
    system = card.system(name)
    if cost is not ...:
        system.usage = {"answer": PhaseUsage(cost_usd=cost, known_cost_usd=cost or 0, hidden=cost is None)}
    if search:
        system.latency["search"] = search
    for field, value in fields.items():
        setattr(system, field, value)


@pytest.fixture
def tie(db):
    card = report_of(db, {"alpha": 0, "beta": 0}, questions=200, result=twins).card
    for name in ("alpha", "beta"):
        change(card, name, cost=1.0, search=times(1))
    return card


def test_a_real_lead_wins_whatever_it_costs(db):
    brief = brief_of(report_of(db, {"cheap": 0.2, "good": 0.95}, questions=100).card)
    assert (brief.headline, brief.decision.ground, brief.step.kind) == ("Pick good.", "quality", "audit")
    assert "A tight budget: cheap saves $4.00 a month" in " ".join(brief.changes)


@pytest.mark.parametrize(
    ("beta", "ground", "pick"),
    [
        ({}, "tie", None),
        ({"cost": 0.5, "search": times(9)}, "cost", "beta"),
        ({"cost": 0.95}, "tie", None),
        ({"cost": 0.95, "search": times(2)}, "latency", "alpha"),
        ({"search": times(0.7)}, "tie", None),
        ({"search": times(0.01, n=19)}, "tie", None),
        ({"search": times(1).model_copy(update={"p95": 5})}, "tie", None),
        ({"latency": {}}, "tie", None),
        ({"cost": None, "search": times(9)}, "cost_unknown", None),
        ({"cost": 0.8, "context_tokens": times(500, n=4)}, "tie", None),
        ({"cost": 0.1, "audit": audit(erase="fail")}, "last_left", "alpha"),
        ({"cost": 0.1, "audit": audit(load="fail", erase="not_verified")}, "cost", "beta"),
    ],
)
def test_a_tie_is_broken_only_by_a_difference_that_matters(tie, beta, ground, pick):
    change(tie, "beta", **beta)
    brief = brief_of(tie)
    assert (brief.decision.ground, brief.decision.pick) == (ground, pick)


def test_too_little_data_is_not_a_tie(db):
    card = report_of(
        db, {"cheap": 0, "dear": 0}, result=lambda name, _, index: {"right": index >= (name == "cheap")}
    ).card
    assert brief_of(card).headline == "Not settled: dear leads so far."
    tolerant = brief_of(card, Assumptions(tolerance=15))
    assert tolerant.headline == "Pick cheap." and "97.5% (Accuracy) against 100.0% for dear" in tolerant.why


@pytest.mark.parametrize(
    ("limits", "pick", "reason"),
    [
        ({"max_bill": 150}, "quick", "good costs $200.00 a month, over your $150.00"),
        ({"max_latency": 200}, "quick", "good takes 300 ms at p95, over your 200 ms"),
        ({"max_bill": 200, "max_latency": 301}, "good", "a real lead"),
        ({"max_bill": 1}, None, "No contender is left"),
    ],
)
def test_a_limit_rules_out_even_a_real_lead(db, limits, pick, reason):
    card = report_of(db, {"quick": 0.2, "good": 0.95}, questions=100).card
    change(card, "good", cost=1.0, search=times(0.2))
    change(card, "quick", cost=0.5, search=times(0.01))
    brief = brief_of(card, Assumptions(**limits))
    assert brief.decision.pick == pick and reason in brief.why


def test_an_unknown_bill_is_not_taken_to_be_within_the_limit(db):
    card = report_of(db, {"own": 0.2, "vendor": {"remote": True, "skill": 0.95}}).card
    brief = brief_of(card, Assumptions(max_bill=100))
    assert (brief_of(card).decision.pick, brief.decision.pick, brief.step.kind) == (
        "vendor",
        None,
        "enter_prices",
    )


@pytest.mark.parametrize(
    ("check", "stored", "headline", "step"),
    [
        ("fail", True, "No pick.", "change_judge"),
        ("not_verified", True, "Not settled: good leads so far.", "check_judge"),
        (None, True, "Not settled: good leads so far.", "check_judge"),
        (None, False, "Not settled: good leads so far.", "repeat"),
    ],
)
def test_only_a_judge_that_passed_its_check_decides_a_pick(db, check, stored, headline, step):
    brief = brief_of(report_of(db, {"good": 1, "bad": 0}, check=check).card, stored=stored)
    assert (brief.headline, brief.step.kind, brief.decision.pick) == (headline, step, None)
    assert brief.decision.leader == "good" and "check" in brief.why


def test_the_whole_history_can_be_the_pick_until_it_outgrows_the_window(db):
    everything = {"adapter": "full-context", "role": "control", "exempt": True, "skill": 1}
    card = report_of(db, {"bm25": 0.3, "full-context": everything}).card
    change(card, "full-context", written=Written(messages=1000, items=None), context_tokens=times(4000))
    short, long, longer, longest = (brief_of(card, Assumptions(messages=n)) for n in (40, 400, 4000, 8000))
    assert (short.headline, card.headline.winner) == ("Pick full-context: send the whole history.", None)
    costs = [brief.bills["full-context"].usd for brief in (short, long, longer, longest)]
    assert costs == pytest.approx([costs[0] * tokens / 1800 for tokens in (1800, 16_200, 128_000, 128_000)])
    assert longer.decision.pick == "bm25" and "cannot fit 4,000 messages in 128,000 tokens" in longer.why
    keyless = report_of(db, {"bm25": 0.3, "full-context": everything}, judged=False).card
    assert brief_of(keyless).decision.ground == "alone"


@pytest.mark.slow
def test_the_recorded_run_is_not_settled(shared):
    path = shared / "data/recorded/three-systems.json"
    decision = json.loads(command("bill", path, "--json"))["decision"]
    assert (decision["pick"], decision["leader"], decision["rivals"]) == (None, "hybrid", ["mem0"])
    assert decision["next_step"]["kind"] == "more_questions" and decision["next_step"]["cost_usd"] > 0


def test_a_plan_can_turn_the_pick(tie):
    change(tie, "beta", cost=0.5)
    assert brief_of(tie, Assumptions(plans={"beta": {"fee": 1000}})).headline == "Pick alpha."


def test_latencies_of_separate_runs_break_no_tie(db):
    quick = report_of(db, {"quick": 0}, questions=200, result=lambda *row: twins(*row) | {"search_s": 0.1})
    slow = report_of(db, {"slow": 0}, questions=200, result=lambda *row: twins(*row) | {"search_s": 5})
    brief = brief_of(combine([quick, slow]).card)
    assert brief.decision.ground == "tie"


def test_failing_makes_no_system_a_cheap_equal(db):
    def result(system, repeat, index):
        return {"status": "error"} if system == "flaky" and index % 2 else twins(system, repeat, index)

    card = report_of(db, {"flaky": 0, "steady": 0}, questions=100, result=result).card
    assert "depends on failed questions" in brief_of(card).why
    assert brief_of(card).decision.pick is None


@pytest.mark.parametrize(
    ("options", "opening", "reason"),
    [
        ({"plan": {"smoke": True}}, "Demo only, not advice. The rule would pick good.", "real lead"),
        ({"plan": {"narrowed": ["limit 100"]}}, "Pick good.", "real lead"),
        ({"state": "paused"}, "No pick.", "not finished"),
        ({"systems": {"good": 0.5, "bad": 0, "none": FLOOR | {"skill": 1}}}, "No pick.", "no memory"),
        (
            {
                "systems": {"good": {"granularity": "none", "skill": 1}, "bad": 0},
                "judged": False,
                "by_content": False,
            },
            "No pick.",
            "lexical",
        ),
        ({"systems": {"good": 1}}, "No pick.", "no rival"),
        ({"systems": {"good": 0, "bad": 0}}, "No pick.", "no system got any question right"),
        ({"systems": {"none": FLOOR}}, "No pick.", "only references"),
    ],
)
def test_the_brief_says_how_far_the_run_can_be_trusted(db, options, opening, reason):
    brief = brief_of(report_of(db, **{"systems": {"good": 1, "bad": 0}} | options).card)
    assert brief.headline == opening and reason in brief.why


def test_verdicts_of_a_failed_judge_give_no_findings(db):
    brief = brief_of(report_of(db, {"poor": 0.2}, check="fail").card)
    assert list(brief.parts) == ["The rule"] and "did badly" not in brief.weak
    assert "stronger model" in brief.step.text and "stronger model" not in " ".join(brief.warnings)


def test_a_system_that_scored_and_is_ruled_out_is_not_said_to_have_scored_nothing(db):
    def result(system, repeat, index):
        return {"right": system == "leaky", "leaks": int((system, index) == ("leaky", 0))}

    brief = brief_of(report_of(db, {"leaky": 0, "poor": 0}, result=result).card)
    assert brief.headline == "No pick." and "not ruled out got no question right" in brief.why
    assert brief.step.text == "Mend what rules out leaky, or run another system."


def test_no_edit_of_a_file_gets_a_leaking_system_picked(db):
    report = report_of(
        db, {"leaky": 0, "sound": 0}, result=lambda *a: twins(*a) | {"leaks": int(a == ("leaky", 0, 0))}
    )

    def decision(edit, **fields):
        document = document_of(report) | fields
        edit(document["systems"][0])
        return brief_of(report_of_document(json.dumps(document).encode(), "file").card).decision

    assert decision(lambda system: None).pick == "sound"
    forged = decision(lambda system: system.update(leaks=0))
    assert (forged.pick, forged.obstacle) == (None, "the scorecard fails verification")
    assert decision(lambda system: system.pop("leaks"), written_by="9.0").pick == "sound"


def test_only_categories_in_which_every_contender_did_badly_are_named(db):
    def result(system, repeat, index):
        return {"right": index % 4 > 1 or (index % 4 == 1 and system == "beta")}

    assert (
        brief_of(report_of(db, result=result).card).weak
        == "Every contender did badly in Several facts (at best 0.0%)."
    )


@pytest.mark.slow
def test_adding_a_system_never_flips_the_pick_between_two_others(db):
    chance, rng, grounds = random.Random(7), np.random.default_rng(7), set()
    contests = [Contest(db, count, (40,) * 10) for count in (2, 3, 4)]
    for _ in range(150):
        right = answers(rng, [chance.choice((0.6, 0.69, 0.7, 0.7, 0.71, 0.75)) for _ in range(4)], 400, 0.05)
        costs = [chance.choice((None, 0.1, 0.95, 1.0, 1.1, 3.0)) for _ in range(4)]
        searches = [times(chance.choice((0.01, 0.4, 0.7, 3))) for _ in range(4)]
        before = None
        for count, contest in enumerate(contests, 2):
            card = contest.card(right[:count])
            for at in range(count):
                change(card, f"s{at}", cost=costs[at], search=searches[at])
            brief, added = brief_of(card), f"s{count - 1}"
            decision, pairs = brief.decision, Pairs(card, brief.bills, Assumptions())
            grounds.add(decision.ground)
            if decision.pick not in (None, decision.leader):
                assert pairs.gap(decision.pick, decision.leader).at_worst >= -0.03
            if before and before.pick and decision.leader != added:
                assert decision.pick in (before.pick, added, None)
                if pairs.ahead(decision.leader, added) and not pairs.nearly_as_good(added, decision.leader):
                    assert decision.pick == before.pick
            before = decision
    assert grounds >= {"quality", "cost", "latency", "unsettled", "cost_unknown"}


@pytest.mark.slow
@pytest.mark.parametrize("questions", SAMPLES)
def test_a_cheap_system_is_picked_if_it_is_equal_and_not_if_it_is_worse(db, questions):
    assert pick_rate(db, questions, behind=0.1, trials=100) <= 0.05
    if questions == 1540:
        assert pick_rate(db, questions, behind=0, trials=100) > 0.5
