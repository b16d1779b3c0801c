import json
import random

import pytest

from membench.reports.audit_model import CheckResult, SystemAudit
from membench.reports.compare.combine import combine
from membench.reports.compare.sources import report_of_document
from membench.reports.decision.assumptions import Assumptions
from membench.reports.model import Distribution, PhaseUsage
from membench.reports.render.brief import brief_of
from tests.support.runs import FLOOR
from tests.support.scorecards import document_of, report_of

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
    card = report_of(db, {"alpha": 0, "beta": 0}, result=twins).card
    for name in ("alpha", "beta"):
        change(card, name, cost=1.0, search=times(0.1))
    return card


def test_a_real_lead_wins_whatever_it_costs(db):
    brief = brief_of(report_of(db, {"cheap": 0.2, "good": 0.95}, questions=100).card)
    assert (brief.pick, brief.decision.ground) == ("Pick good.", "quality")
    assert "A tight budget: cheap saves $4.00 a month" in " ".join(brief.changes)
    assert "isolation and deletion are not proven for good" in " ".join(brief.changes)


@pytest.mark.parametrize(
    ("beta", "ground", "pick"),
    [
        ({}, "tie", None),
        ({"cost": 0.5, "search": times(9)}, "cost", "beta"),
        ({"cost": 0.95}, "tie", None),
        ({"cost": 0.95, "search": times(0.2)}, "latency", "alpha"),
        ({"search": times(0.09)}, "tie", None),
        ({"search": times(0.01, n=19)}, "tie", None),
        ({"search": times(0.1).model_copy(update={"p95": 5})}, "tie", None),
        ({"latency": {}}, "tie", None),
        ({"cost": None, "search": times(9)}, "cost_unknown", None),
        ({"cost": 0.8, "context_tokens": times(500, n=4)}, "tie", None),
        ({"cost": 0.1, "audit": audit(erase="fail")}, "last_left", "alpha"),
        ({"cost": 0.1, "audit": audit(load="fail", erase="not_verified")}, "cost", "beta"),
    ],
)
def test_a_tie_is_broken_only_by_a_clear_and_known_difference(tie, beta, ground, pick):
    change(tie, "beta", **beta)
    brief = brief_of(tie)
    assert (brief.decision.ground, brief.decision.pick) == (ground, pick)
    assert ("Quality is a tie" in brief.why) == (ground != "last_left")


def test_a_cheap_pick_with_a_lower_score_says_so(db):
    card = report_of(
        db, {"cheap": 0, "dear": 0}, result=lambda name, _, index: {"right": index >= (name == "cheap")}
    ).card
    assert "the pick's 97.5% is not surely worse than the leader's 100.0%" in brief_of(card).why


def test_a_plan_can_turn_the_pick(tie):
    change(tie, "beta", cost=0.5)
    assert brief_of(tie, Assumptions(plans={"beta": {"fee": 1000}})).pick == "Pick alpha."


def test_latencies_of_separate_runs_break_no_tie(db):
    quick = report_of(db, {"quick": 0}, result=lambda *row: twins(*row) | {"search_s": 0.1})
    slow = report_of(db, {"slow": 0}, result=lambda *row: twins(*row) | {"search_s": 5})
    brief = brief_of(combine([quick, slow]).card)
    assert brief.decision.pick is None and "separate runs" in brief.why


def test_failing_makes_no_system_a_cheap_equal(db):
    def result(system, repeat, index):
        return {"status": "error"} if system == "flaky" and index % 2 else twins(system, repeat, index)

    card = report_of(db, {"flaky": 0, "steady": 0}, questions=100, result=result).card
    assert "depends on failed questions" in brief_of(card).why
    assert brief_of(card).decision.pick is None


@pytest.mark.parametrize(
    ("options", "opening", "reason"),
    [
        ({"plan": {"smoke": True}}, "Demo only, not advice. The rule would pick good.", "best score"),
        ({"plan": {"narrowed": ["limit 100"]}}, "Partial run. Pick good.", "best score"),
        ({"state": "paused"}, "Partial run. No pick.", "not finished"),
        ({"systems": {"good": 0.5, "bad": 0, "none": FLOOR | {"skill": 1}}}, "No pick.", "no memory"),
        (
            {"systems": {"good": {"granularity": "none", "skill": 1}, "bad": 0}, "judged": False},
            "No pick.",
            "lexical",
        ),
        ({"systems": {"good": 1}}, "No pick.", "only one contender"),
        ({"systems": {"none": FLOOR}}, "No pick.", "only controls"),
    ],
)
def test_the_brief_says_how_far_the_run_can_be_trusted(db, options, opening, reason):
    brief = brief_of(report_of(db, **{"systems": {"good": 1, "bad": 0}} | options).card)
    assert brief.pick == opening and reason in brief.why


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
        == "Every contender did badly in multi_hop (at best 0.0%)."
    )


@pytest.mark.slow
def test_the_rule_keeps_its_promises_on_random_scorecards(db):
    chance, grounds = random.Random(7), set()
    for seed in range(8):
        skills = {f"s{n}": chance.choice((0.2, 0.7, 0.7, 0.75, 1)) for n in range(chance.randint(2, 5))}
        stored = report_of(db, skills | {"control": FLOOR}, seed=seed).card
        for _ in range(60):
            card, unsafe = stored.model_copy(deep=True), set()
            for name in skills:
                search = times(chance.choice((0.001, 0.1, 0.105, 1)), chance.choice((5, 100, 100)))
                change(card, name, cost=chance.choice((None, 0.0, 1.0, 1.0, 1.02, 3.0)), search=search)
                if chance.random() < 0.2:
                    unsafe.add(name)
                    faults = ({"leaks": 1}, {"audit": audit(**{chance.choice(SAFETY): "fail"})})
                    change(card, name, **chance.choice(faults))
            brief = brief_of(card)
            decision, bills = brief.decision, brief.bills
            grounds.add(decision.ground)
            assert set(decision.ruled_out) == unsafe
            chance.shuffle(card.systems)
            assert brief_of(card).decision == decision
            if (pick := decision.pick) is None:
                continue
            assert pick in skills.keys() - unsafe
            for pair in card.comparisons:
                if pair.verdict != "too_close" and getattr(pair, pair.verdict) not in unsafe:
                    assert pick != getattr(pair, "b" if pair.verdict == "a" else "a")
            for rival in set(decision.tied) - {pick}:
                assert bills[pick].usd is not None and bills[rival].usd is not None
                assert bills[pick].usd < 1.15 * bills[rival].usd + 1
                if decision.ground == "cost":
                    assert bills[pick].usd <= 0.9 * bills[rival].usd
            for rival in set(decision.finalists) - {pick}:
                ours, theirs = (card.system(name).latency["search"] for name in (pick, rival))
                assert ours.p95 <= 0.75 * theirs.p95 and min(ours.n, theirs.n) >= 20
            change(card, pick, audit=audit(erase="fail"))
            assert brief_of(card).decision.pick != pick
    assert grounds >= {"quality", "cost", "latency", "tie", "cost_unknown", "last_left", "none_left"}


def test_a_lead_that_goes_through_another_rival_is_not_called_a_lead_over_all(db):
    card = report_of(db, {"a": 1.0, "b": 0.6, "c": 0.1}, questions=200, cases=50).card
    assert "ahead of every rival" in brief_of(card).why
    next(pair for pair in card.comparisons if (pair.a, pair.b) == ("a", "c")).verdict = "too_close"
    assert (brief_of(card).pick, "ahead of every rival" in brief_of(card).why) == ("Pick a.", False)
