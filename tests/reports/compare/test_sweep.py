from pathlib import Path

import pytest

from membench.errors import InputError
from membench.reports.analysis.figures import analyse
from membench.reports.compare.sweep import analyse_sweep, own_sweep
from membench.reports.costs import search_usage
from membench.reports.decision.assumptions import Assumptions
from membench.reports.decision.bill import bill_of
from membench.reports.model import PhaseUsage
from membench.reports.render.charts.sweep import sweep_chart
from membench.reports.render.sweep import picks
from membench.store.runs import list_runs
from tests.support.engine import card_of, outcomes, resume_here, run_here
from tests.support.scorecards import command, document_of, report_of, saved


def setting(db, k, right, change=None, *, systems=None, **options):
    """A run of 200 questions, of which the first `right` are right. `change` applies to every tenth."""

    def result(_system, _repeat, index):
        return {"right": index < right, "context_tokens": 50 * k} | (
            change if change and index % 10 == 9 else {}
        )

    return report_of(
        db, systems or {"mine": 1}, questions=200, cases=50, result=result, spec={"k": k}, **options
    )


def test_a_setting_at_which_every_search_failed_stays_in_its_sweep(db):
    crash = {"status": "error", "error": "It broke.", "error_phase": "search"}
    sound = report_of(db, questions=4, judged=False, spec={"k": 5})
    broken = report_of(db, questions=4, judged=False, spec={"k": 20}, result=lambda *_: crash)
    assert len(own_sweep(sound, [broken])) == 2


@pytest.mark.parametrize(("check", "why"), [("fail", "failed its check"), (None, "has not passed its check")])
def test_a_judge_picks_no_setting_until_it_has_passed_its_check(db, check, why):
    sweep = analyse_sweep([setting(db, 5, 90), setting(db, 20, 150, check=check)])
    assert [(system.best, system.pick) for system in sweep.systems] == [(None, None)]
    assert next(picks(sweep)).startswith(f"mine: no pick, since the judge {why}.")


def test_the_pick_is_the_cheapest_that_cannot_be_told_from_the_best(db):
    sweep = analyse_sweep([setting(db, k, right) for k, right in ((20, 150), (1, 90), (5, 148), (50, 149))])
    [system] = sweep.systems
    assert [point.standing for point in system.points] == ["worse", "close", "best", "close"]
    [sentence] = picks(sweep)
    assert sentence.startswith(
        "mine: k = 5 (74.0%) is the cheapest setting by context tokens that cannot be told"
    )
    assert "the best, k = 20 (75.0%). It may be up to" in sentence
    tokens, cost = sweep_chart(sweep).figure.data
    assert tokens.x == (50, 250, 1000, 2500) and tokens.y == cost.y == (0.45, 0.74, 0.75, 0.745)
    assert cost.x == pytest.approx([0.2] * 4) and tokens.text == ("", "k = 5", "", "")


def test_cost_decides_where_it_is_known(db):
    dear = setting(db, 1, 150, systems={"other": 1, "mine": 1})  # The second system costs twice as much.
    [system] = analyse_sweep([dear, setting(db, 5, 150)]).systems
    assert system.by_cost and (system.best.setting, system.pick.setting) == ("k = 1", "k = 5")


@pytest.mark.parametrize(
    ("change", "standing"),
    [
        ({"status": "pending"}, "incomplete"),
        ({"verdict": "unjudged"}, "incomplete"),
        ({"leaks": 1}, "leaked"),
    ],
)
def test_a_setting_that_is_incomplete_or_leaks_is_never_picked(db, change, standing):
    spoilt, sound = setting(db, 1, 170, change), setting(db, 5, 150)
    [system] = analyse_sweep([spoilt, sound, setting(db, 9, 150)]).systems
    assert (system.points[0].standing, system.pick.setting) == (standing, "k = 5")
    assert "no pick" in next(picks(analyse_sweep([spoilt, sound])))


def test_crashes_count_against_a_setting(db):
    crashing = setting(db, 1, 200, {"status": "error", "error_phase": "search"})
    assert analyse_sweep([crashing, setting(db, 5, 200)]).systems[0].pick.setting == "k = 5"


@pytest.mark.slow
def test_files_make_a_sweep_only_if_nothing_else_differs(db):
    small, large = (document_of(setting(db, k, 150)) for k in (10, 20))
    assert "picked on these questions" in command("sweep", saved(small, "a.json"), saved(large, "b.json"))
    assert "membench sweep" in command("compare", "a.json", "b.json", expect=2)
    assert "two or more runs" in command("sweep", "a.json", expect=2)
    assert "judge differs" in command(
        "sweep", "a.json", setting(db, 5, 9, judged=False).card.run.id, expect=2
    )
    large["questions"][0]["outcome"] = "wrong"
    assert "fails verification" in command("sweep", "a.json", saved(large, "b.json"), expect=2)


@pytest.mark.slow
@pytest.mark.parametrize("fill", [True, False])
def test_each_budget_of_a_sweep_equals_a_run_of_its_own_from_one_ingestion(db, fill):
    first = run_here(context_tokens=60, sweep_context_tokens=[900], k=None if fill else 10, max_cases=2)
    _, further = list_runs(db)
    assert db.rows("SELECT count(*) FROM memory") == [(2,)]
    assert outcomes(further) == outcomes(run_here(context_tokens=900, k=None if fill else 10, max_cases=2))
    assert (
        card_of(first).systems[0].context_tokens.p95 <= 60 < card_of(further).systems[0].context_tokens.mean
    )
    printed = command("sweep", further.id)
    assert "60 tokens" in printed and "900 tokens" in printed


@pytest.mark.slow
def test_a_resumed_sweep_keeps_each_budget(db, model_server):
    fields = {"context_tokens": 60, "sweep_context_tokens": [900], "limit": 6, "answer_model": "gpt-4o-mini"}
    first = run_here(budget=0, **fields)
    _, further = list_runs(db)
    assert "no pick" in command("sweep", first.id)
    resume_here(further, budget=5)
    assert (
        card_of(first).systems[0].context_tokens.p95 <= 60 < card_of(further).systems[0].context_tokens.mean
    )
    assert "no pick" not in command("sweep", first.id)


@pytest.mark.slow
def test_a_run_prints_its_sweep_and_saves_each_scorecard():
    flags = (
        "--context-tokens",
        8000,
        "--sweep-context-tokens",
        100,
        "--limit",
        10,
        "--save-scorecard",
        "s.json",
    )
    assert "picked on these questions" in command("run", "--benchmark", "demo", "--adapter", "bm25", *flags)
    assert Path("s-tokens100.json").is_file()
    assert "8,000 tokens" in command("sweep", "s.json", "s-tokens100.json")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"context_tokens": 80, "sweep_context_tokens": [80]}, "given twice"),
        ({"sweep_context_tokens": [100], "sweep_k": [3]}, "either k or"),
        ({"sweep_context_tokens": [100], "until_settled": True}, "cannot go with a sweep"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        run_here("bm25", "bm25:label=twin", **fields)


SEARCHES_WITH_A_MODEL = """
class Paying:
    name = "paying"

    def open(self, context):
        self.models = context.models

    def load_sessions(self, sessions):
        pass

    def {hook}:
        self.models.chat("gpt-4o", "Rank these.", parse=str, max_tokens=5)
        return {reply}
"""


def paying(hook="search(self, query)", reply="[]"):
    Path("paying.py").write_text(SEARCHES_WITH_A_MODEL.format(hook=hook, reply=reply), encoding="utf-8")
    return "paying.py:Paying"


@pytest.mark.slow
@pytest.mark.parametrize("system", [(), ("answer(self, question)", "'No.'")])
def test_each_run_of_a_sweep_pays_for_its_own_searches(db, model_server, system):
    first = run_here(paying(*system), limit=4, max_cases=1, cache=False, sweep_k=[1, 2], workers=4)
    cards = [card_of(run) for run in list_runs(db) if run.memories_of == first.id]
    assert [search_usage(card.systems[0]).calls for card in cards] == [4, 4, 4]
    bills = [bill_of(card, card.systems[0], Assumptions()).searching.known_usd for card in cards]
    assert bills[0] > 0 and bills == pytest.approx([bills[0]] * 3)


def test_searches_that_an_earlier_release_booked_to_the_first_run_are_shared(db):
    first, further = (setting(db, k, 150) for k in (1, 5))
    first.card.disclosure.spec["sweep_k"], first.card.disclosure.membench_version = [5], "0.2.0"
    further.card.run.ingested_by = first.card.run.id
    payer = first.card.systems[0]
    payer.usage["search"] = PhaseUsage(calls=400, cost_usd=2, known_cost_usd=2)
    payer.list_cost_usd += 2
    [system] = analyse_sweep([first, further]).systems
    assert [point.cost for point in system.points] == pytest.approx([0.2 + 5] * 2)
    assert system.pick.setting == "k = 1"
    assert any("searches of all 2 settings" in each for each in analyse(first.card, first.rows).warnings)
