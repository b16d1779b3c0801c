"""A system's list cost does not depend on its rivals, on the order of runs or on the reply cache."""

import json

import pytest

from membench.reports.compare.verify import verify
from membench.reports.costs import cost_per_thousand
from membench.reports.model import Counts, Scorecard, System
from tests.support.engine import MODEL, card_of, run_here
from tests.support.providers import counting

pytestmark = pytest.mark.slow
TWINS = ("bm25:label=a", "bm25:label=b")


def test_twins_and_reruns_have_one_list_cost(model_server):
    model_server.reply = counting(cached="reported")
    cards = [card_of(run_here(*TWINS, limit=5, answer_model=MODEL)) for _ in range(2)]
    systems = [system for card in cards for system in card.systems]
    assert [system.list_cost_usd for system in systems] == pytest.approx([systems[0].list_cost_usd] * 4)
    assert sum(system.cost_usd for system in systems) < 4 * systems[0].list_cost_usd
    assert systems[-1].cost_usd == 0
    assert len({system.usage["answer"].list_tokens for system in systems}) == 1
    assert systems[-1].usage["answer"].list_tokens > 0


def test_the_providers_prompt_cache_lowers_only_what_is_spent(model_server):
    def run(**cache):
        model_server.reply = counting(**cache)
        return card_of(run_here(limit=5, answer_model=MODEL, cache=False))

    plain, discounted = run().system("bm25"), run(cached="reported")
    assert discounted.system("bm25").cost_usd < plain.cost_usd
    assert discounted.system("bm25").list_cost_usd == pytest.approx(plain.cost_usd)
    assert verify(discounted).differences == []


def test_failed_questions_do_not_lower_the_cost_of_a_thousand():
    def cost(**counts):
        system = System(name="a", adapter="bm25", counts=Counts(**counts), list_cost_usd=0.008)
        return cost_per_thousand(system)

    assert cost(selected=100, correct=80, error=20) == cost(selected=80, correct=80) == pytest.approx(0.1)
    assert cost(selected=100, error=100) is None


def test_a_reused_reply_of_an_unpriced_model_has_no_list_cost(model_server):
    again = [card_of(run_here(limit=2, answer_model="home-made")).system("bm25") for _ in range(2)][-1]
    assert (again.cost_usd, again.list_cost_usd) == (0, None)


def test_reused_vectors_keep_their_list_cost(model_server):
    def ingest():
        return card_of(run_here("dense:embeddings=endpoint", limit=1)).system("dense").usage["ingest"]

    first, second = ingest(), ingest()
    assert second.cost_usd == 0
    assert first.list_cost_usd < second.list_cost_usd < 2 * first.list_cost_usd  # By estimated tokens.


def test_a_file_without_list_costs_has_them_only_where_nothing_was_reused(model_server):
    def as_first_released():
        card = json.loads(card_of(run_here(limit=2, answer_model=MODEL)).model_dump_json())
        for part in (card["systems"][0], *card["systems"][0]["usage"].values()):
            del part["list_cost_usd"]
        return Scorecard.model_validate(card).systems[0]

    paid, reused = as_first_released(), as_first_released()
    assert paid.list_cost_usd == paid.cost_usd > 0
    assert reused.list_cost_usd is None
