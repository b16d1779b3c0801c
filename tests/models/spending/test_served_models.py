"""A reply is disclosed and priced as what it says that it is."""

import pytest

from membench.errors import BudgetReached
from membench.models.names import is_substitute
from membench.models.spending.budget import Budget
from membench.models.spending.prices import Prices
from membench.records import ServedModel
from membench.reports.compare.conditions import mismatches
from membench.reports.render.exports import export_bytes
from membench.reports.scorecard import Report
from tests.models.helpers import MODEL, ask, together
from tests.support.engine import card_of, database, resume_here, run_here
from tests.support.model_server import Raw, completion, plausible_reply


def answering_as(model, **usage):
    extra = {"model": model} | ({"usage": usage} if usage else {})
    return lambda call: Raw(body=completion(call, plausible_reply(call)) | extra)


@pytest.mark.parametrize(
    ("asked", "served", "substitute"),
    [
        ("gpt-4o-mini", "gpt-4o-mini-2024-07-18", False),
        ("openai/gpt-4o-mini", "GPT-4o-mini", False),
        ("claude-sonnet-4.5", "claude-sonnet-4-5-20250929", False),
        ("gemini-2.0-flash", "models/gemini-2.0-flash-001", False),
        ("mistral-large-latest", "mistral-large-2411", False),
        ("llama3", "llama3:latest", False),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", True),
        ("gpt-4", "gpt-4.1", True),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", True),
        ("qwen3:32b", "qwen3:8b", True),
    ],
)
def test_only_another_model_is_a_substitute(asked, served, substitute):
    assert is_substitute(asked, served) is substitute


@pytest.mark.parametrize(
    ("served", "prices", "usd"),
    [
        ("gpt-4o", {}, 2.5),
        ("gpt-4o", {MODEL: (1, 1)}, 1),
        ("gpt-4o", {MODEL: (1, 1), "gpt-4o": (2, 2)}, 2),
        ("unlisted", {}, 0.15),
        (None, {}, 0.15),
    ],
)
def test_a_reply_is_priced_by_the_model_that_gave_it(gateway, model_server, served, prices, usd):
    model_server.reply = answering_as(served, prompt_tokens=1000, completion_tokens=0)
    assert ask(gateway(prices=prices).client("s")).cost_usd == pytest.approx(usd / 1000)


def test_once_a_dearer_model_has_answered_the_cap_holds_at_its_price(gateway, model_server, usage):
    model_server.reply = answering_as("gpt-4o", prompt_tokens=100, completion_tokens=50)
    models = gateway(budget=0.01).client("s")
    ask(models)
    outcomes = together(lambda number: ask(models), 40)
    assert any(isinstance(outcome, BudgetReached) for outcome in outcomes)
    assert 0.008 < sum(each.cost_usd for each in usage) <= 0.01


def test_cache_writes_are_billed_and_reserved_at_their_own_rate(gateway, model_server):
    details = {"cache_write_tokens": 100_000}
    model_server.reply = answering_as(
        "gpt-5.6", prompt_tokens=100_000, completion_tokens=0, prompt_tokens_details=details
    )
    assert ask(gateway().client("s"), model="gpt-5.6").cost_usd == pytest.approx(0.625)
    with pytest.raises(BudgetReached):
        ask(gateway(ledger=Budget(0.6)).client("s"), "x" * 100_000, model="gpt-5.6")


@pytest.mark.slow
def test_a_dated_version_and_the_options_are_disclosed_without_a_warning(model_server):
    model_server.reply = answering_as(f"{MODEL}-2024-07-18")
    run = run_here(limit=1, answer_model=MODEL, model_options={"": {"seed": 7}})
    card = card_of(run)
    assert card.disclosure.served_models == [
        ServedModel(phase, MODEL, f"{MODEL}-2024-07-18") for phase in ("answer", "judge")
    ]
    assert not [warning for warning in card.warnings if "answered" in warning]
    page = export_bytes(Report.of_run(database(), run), "md").decode()
    assert f"{MODEL}-2024-07-18 for {MODEL}" in page
    assert "Options of every model" in page
    assert "--model-option seed=7" in card.disclosure.command


@pytest.mark.slow
def test_a_substitute_and_a_panel_of_one_model_are_warned_of_even_from_the_cache(model_server):
    model_server.reply = answering_as("gpt-4o")
    fields = {"limit": 1, "answer_model": MODEL, "judge_models": ["gpt-4o", "gpt-4.1-mini", "gpt-4.1"]}
    paid, reused = (card_of(run_here(**fields)) for _ in range(2))
    for card in (paid, reused):
        assert f"gpt-4o for {MODEL}" in next(each for each in card.warnings if "another model" in each)
        assert any("One model answered for the judges gpt-4o, gpt-4.1-mini" in each for each in card.warnings)
    assert reused.systems[0].cost_usd == 0
    assert reused.systems[0].list_cost_usd == pytest.approx(paid.systems[0].cost_usd)


@pytest.mark.slow
def test_runs_with_other_options_or_a_substitute_do_not_compare(model_server):
    def card(served, **options):
        model_server.reply = answering_as(served)
        return card_of(run_here(limit=1, answer_model=MODEL, cache=False, model_options=options))

    plain = card(MODEL)
    others = card(f"{MODEL}-2024-07-18"), card(MODEL, **{"": {"seed": 1}}), card("gpt-4o")
    assert [[found.condition for found in mismatches([plain, other])] for other in others] == [
        [],
        ["choice of model options"],
        ["substitute model"],
    ]


@pytest.mark.slow
def test_a_resume_remembers_the_dearer_model(model_server):
    model_server.reply = answering_as("gpt-4o", prompt_tokens=1000, completion_tokens=50)
    cap = 1.01 * Prices().cost("gpt-4o", 1000, 50)
    run = run_here(limit=3, answer_model=MODEL, workers=1, budget=cap)
    assert (run.state, len(model_server.chats)) == ("paused", 1)
    resume_here(run, budget=1.9 * cap)
    assert len(model_server.chats) == 1
