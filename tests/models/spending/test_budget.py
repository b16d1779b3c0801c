import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.errors import BudgetReached, Cancelled
from membench.models.interface import Reply
from membench.models.spending import ledger_file
from membench.models.spending.budget import Budget, durable_budget
from membench.models.spending.ledger_file import read_liability
from membench.models.spending.prices import Prices
from tests.models.helpers import MODEL, ask, error, in_turn, together
from tests.support.model_server import Raw, completion


@pytest.mark.parametrize("model", [MODEL, "openai/gpt-4o-mini", "gpt-4o-mini-2024-07-18"])
def test_list_prices(model):
    assert Prices({}).cost(model, 1_000_000, 2_000_000) == pytest.approx(0.15 + 1.2)


@pytest.mark.parametrize("model", ["mine", "deepseek-r1:8b", "me/mine", "command:claude -p", "", "/"])
def test_an_unknown_price_is_none_until_it_is_given(model):
    assert Prices({}).cost(model, 10, 10) is None
    assert Prices({model: (1, 2)}).cost(model, 10, 10) == pytest.approx(30 / 1e6)


@pytest.mark.parametrize("model", [MODEL, "claude-sonnet-4-5", "gemini-2.5-pro", "gpt-5"])
@pytest.mark.parametrize("sent", [1000, 200_000, 200_001, 900_000])
def test_cached_rates_agree_with_the_library_in_every_tier(model, sent):
    import genai_prices

    listed = genai_prices.calc_price(genai_prices.Usage(input_tokens=sent, output_tokens=500), model)
    assert Prices({}).cost(model, sent, 500) == pytest.approx(float(listed.total_price))


def test_the_cap_holds_at_one_token_a_byte_and_replies_at_the_limit(gateway, model_server, usage):
    def dearest(call):
        counted = {"prompt_tokens": len(call.prompt.encode()) + 100, "completion_tokens": 50}
        return Raw(body=completion(call, "x") | {"usage": counted})

    model_server.reply, model_server.latency_s = dearest, 0.01
    models = gateway(budget=0.02, prices={MODEL: (1, 4)}).client("s")
    outcomes = together(lambda number: ask(models, "記" * 500), 30, threads=16)
    assert {type(outcome) for outcome in outcomes} == {Reply, BudgetReached}
    assert 0.017 < sum(each.cost_usd for each in usage) <= 0.02
    assert len(usage) == len(model_server.calls)


def test_calls_wait_for_room_instead_of_giving_up(gateway):
    models = gateway(budget=0.001, prices={MODEL: (1, 4)}).client("s")  # Room for one worst case.
    assert {type(outcome) for outcome in together(lambda number: ask(models), 12)} == {Reply}


def test_errors_are_free_but_a_garbled_reply_counts_at_its_worst_case(gateway, model_server, usage):
    budget = Budget(1.0)
    model_server.fault = in_turn(error(500), error(429), Raw(body=b'{"choi'))
    ask(gateway(ledger=budget, prices={MODEL: (0, 1000)}).client("s"))
    assert [each.cost_usd for each in usage] == pytest.approx([0, 0.003])
    assert budget.spent_usd == pytest.approx(0.053)


def test_a_spent_budget_stops_priced_calls_only(gateway, model_server):
    models = gateway(ledger=Budget(1.0, spent_usd=1.0), prices={"free": (0, 0)}).client("s")
    with pytest.raises(BudgetReached, match=r"\$1 is reached"):
        ask(models)
    assert [ask(models, model=model).cost_usd for model in ("free", "mine")] == [0, None]


def test_a_model_that_takes_no_limit_cannot_run_under_a_budget(gateway, model_server):
    def no_limits(call):
        limit = next((name for name in call.body if name.startswith("max_")), None)
        return limit and error(400, f"Unknown parameter: {limit}")

    model_server.fault = no_limits
    assert ask(gateway().client("s")).value
    with pytest.raises(BudgetReached, match="no budget can hold it"):
        ask(gateway(budget=5).client("s"))


@given(st.floats(0, 3), st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), max_size=20))
def test_no_order_of_calls_passes_the_cap_or_hangs(cap, calls):
    budget = Budget(cap)

    def call(number):
        worst, share = calls[number]
        budget.reserve(worst)
        budget.settle(worst, worst * share)

    together(call, len(calls), threads=4)
    assert budget.spent_usd <= cap


def test_a_reservation_is_on_disk_before_its_call_arrives(gateway, model_server, tmp_path):
    recorded, path = [], tmp_path / "job.budget"
    model_server.fault = lambda call: recorded.append(read_liability(path).usd)
    with durable_budget(path, 1.0) as budget:
        ask(gateway(ledger=budget, prices={MODEL: (0, 1000)}).client("s"))
    assert recorded == pytest.approx([0.05])
    assert read_liability(path).usd == pytest.approx(0.003)


def test_a_job_goes_on_from_what_its_last_attempt_left_unsettled(tmp_path):
    with durable_budget(tmp_path / "job.budget", 1.0) as budget:
        together(lambda number: budget.reserve(0.1), 7)
    with pytest.raises(Cancelled):
        budget.reserve(0.1)
    with durable_budget(tmp_path / "job.budget", 1.0) as again:
        assert again.spent_usd == pytest.approx(0.7)
        with pytest.raises(BudgetReached):
            again.reserve(0.4)


def test_no_call_is_sent_if_its_reservation_cannot_be_recorded(gateway, model_server, tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError("Input/output error")

    monkeypatch.setattr(ledger_file, "_sync", fail)
    with durable_budget(tmp_path / "job.budget", 1.0) as budget:
        with pytest.raises(BudgetReached, match="cannot be recorded"):
            ask(gateway(ledger=budget).client("s"))
        assert (model_server.calls, budget.liability_usd()) == ([], 0)


def test_what_was_last_synced_covers_every_call_after_a_power_cut(tmp_path, monkeypatch):
    path, on_disk, synced = tmp_path / "job.budget", tmp_path / "on-disk", []
    monkeypatch.setattr(ledger_file, "_sync", lambda _: synced.append(on_disk.write_bytes(path.read_bytes())))
    with durable_budget(path, 1.0) as budget:
        monkeypatch.setattr(ledger_file, "_boot_time", lambda: 0.0)
        for number in range(1, 500):
            budget.reserve(0.001)
            assert 0 <= read_liability(on_disk).usd - 0.001 * number + 1e-9 < 0.0101
            budget.settle(0.001, 0.001)
    assert len(synced) <= 50
