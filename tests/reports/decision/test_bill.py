import json
from pathlib import Path

import pytest

from membench.reports.decision.assumptions import Assumptions, saved_path
from membench.reports.decision.bill import bill_of
from membench.reports.model import PhaseUsage, Written
from membench.settings import load_settings
from tests.support.engine import MODEL, card_of, run_here
from tests.support.runs import store_run
from tests.support.scorecards import command, report_of

TRAFFIC = {"users": 10, "messages": 1000, "questions": 100}
VENDOR = {"own": 0.8, "vendor": {"remote": True}}


def bill(card, name, **fields):
    return bill_of(card, card.system(name), Assumptions(**TRAFFIC | fields))


def spent(usd):
    return PhaseUsage(cost_usd=usd, known_cost_usd=usd, calls=1, input_tokens=400)


def test_the_tokens_read_for_answers_made_elsewhere_are_unknown(db):
    card = report_of(db, {"theirs": {"answers_itself": True}}, kind="answers", questions=4).card
    month = bill(card, "theirs")
    assert (month.reading.tokens, month.usd) == (None, None)


def test_each_part_scales_by_its_own_count_and_the_judge_is_left_out(db):
    card = report_of(db).card
    alpha = card.system("alpha")
    alpha.usage |= {"ingest": spent(2.0), "search": spent(0.4)}
    alpha.written = Written(messages=200, items=50)
    month = bill(card, "alpha", plans={"alpha": {"fee": 7, "per_item": 0.01}})
    assert [line.usd for line in month.lines.values()] == pytest.approx([100, 10, 0.2, 25])
    assert [line.count for line in month.lines.values()] == [10_000, 1000, 1000, 2500]
    assert (month.writing.tokens, month.reading.tokens) == (20_000, 505_000)
    assert month.usd == pytest.approx(142.2)


@pytest.mark.parametrize(
    ("plan", "total"),
    [
        ({}, None),
        ({"fee": 25}, None),
        ({"per_message": 0.001}, None),
        ({"fee": 25, "per_message": 0.001, "per_search": 0}, 35.4),
        ({"per_message": 0, "per_search": 0, "per_item": 1}, None),
    ],
)
def test_a_hidden_cost_stays_unknown_until_every_part_has_a_price(db, plan, total):
    month = bill(report_of(db, VENDOR).card, "vendor", plans={"vendor": plan})
    assert month.usd == pytest.approx(total)
    assert (month.writing.count, month.searching.count, month.writing.tokens) == (10_000, 1000, None)


def test_what_cannot_be_scaled_is_unknown(db):
    report = report_of(db)
    assert bill(report.only(["q1", "q2"]).card, "alpha").usd is None
    report.card.system("alpha").usage["ingest"] = spent(2.0)  # As in a file of 0.1.0, with no message count.
    assert bill(report.card, "alpha").writing.usd is None
    assert bill(report_of(db, result=lambda *_: {"status": "error"}).card, "alpha").usd is None


def test_without_a_reader_reading_is_left_out_or_priced_by_the_context(db):
    card = report_of(db, judged=False).card
    assert bill(card, "alpha").without_reading and bill(card, "alpha").usd == 0
    tokens = 1000 * card.system("alpha").context_tokens.mean
    assert bill(card, "alpha", reader_price=2).usd == pytest.approx(2 * tokens / 1e6)


@pytest.mark.slow
def test_a_real_run_counts_what_it_wrote_and_the_cache_changes_no_bill(model_server):
    first, second = (bill(card_of(run_here(limit=4, judge_models=[MODEL])), "bm25") for _ in range(2))
    assert first.usd == pytest.approx(second.usd) and first.usd > 0
    assert first.storing.count == first.writing.count == 10_000


@pytest.mark.slow
def test_flags_win_over_a_file_or_the_saved_figures_in_every_format(db):
    store_run(db, VENDOR)
    assert "The bill of vendor needs a price per message and a price per search." in command("bill", "latest")
    Path("bill.toml").write_text(
        "users = 5\n[plans.vendor]\nper_message = 1\nper_search = 0\n", encoding="utf-8"
    )
    command("bill", "latest", "--bill", "bill.toml", "--plan", "vendor:fee=100", "--questions", 0, "--save")
    assert "$600.00" in command("show", "latest")
    for name in ("report.md", "report.html"):
        command("export", "latest", "-o", name)
        assert "$600.00" in Path(name).read_text(encoding="utf-8")
        command("export", "latest", "-o", name, "--bill", "bill.toml")
        assert "$500.00" in Path(name).read_text(encoding="utf-8")
    data = json.loads(command("bill", "latest", "--plan", "vendor:per_message=", "--json"))
    assert (data["bills"]["vendor"]["usd"], data["bills"]["vendor"]["known_usd"]) == (None, 100)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--users", 0], "Bad users"),
        (["--messages", "nan"], "Bad messages"),
        (["--plan", "vendor:fee=-1"], "Bad plans.vendor.fee"),
        (["--plan", "vendor:per_seat=1"], "no setting called plans.vendor.per_seat"),
        (["--plan", "vendor"], "Cannot read the plan"),
        (["--plan", "nobody:fee=1"], "Choose from: own, vendor"),
        (["--bill", "missing.toml"], "missing.toml"),
    ],
)
def test_bad_figures_are_named_and_not_saved(db, arguments, cause):
    store_run(db, VENDOR, questions=2)
    assert cause in command("bill", "latest", "--save", *arguments, expect=2)
    assert not saved_path(load_settings().home).exists()


@pytest.mark.slow
def test_the_dry_run_gives_the_counts_for_a_hidden_cost():
    Path("mine.py").write_text(
        "class Mine:\n    name = 'mine'\n    def load_sessions(self, sessions): ...\n"
        "    def search(self, query): return []\n",
        encoding="utf-8",
    )
    written = card_of(run_here(limit=1)).system("bm25").written
    printed = command("run", "--benchmark", "demo", "--adapter", "mine.py:Mine", "--limit", 1, "--dry-run")
    assert f"about {written.messages} messages" in printed and "and 1 searches" in printed
