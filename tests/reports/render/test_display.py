import pytest

from membench.reports.costs import cost_per_thousand, run_cost
from membench.reports.render import sections
from membench.reports.render.charts.chart import label
from membench.reports.render.exports import export_bytes
from membench.reports.scorecard import Report
from membench.reports.wording import dollars
from membench.ui.field_names import for_dashboard
from tests.support.runs import store_run
from tests.support.scorecards import command, document_of, report_of

HYBRIDS = [f"hybrid (embedding_model=org/long-name,dense_weight={w},speaker_weight=0)" for w in (0, 1)]


@pytest.mark.parametrize(
    ("amount", "shown"),
    [(0, "$0.00"), (0.000012, "$0.000012"), (0.0004, "$0.0004"), (1e-9, "<$0.000001"), (0.0123, "$0.0123")],
)
def test_a_tiny_cost_never_reads_as_nothing(amount, shown):
    assert dollars(amount) == shown


def test_systems_compare_at_list_cost_and_the_total_is_what_was_spent(db):
    run = store_run(db, {"first": 0.5, "second": 0.5}, questions=1000)
    with db.write() as session:
        cached = "SET saved_usd = cost_usd, cost_usd = 0, cached_calls = calls"
        session.connection().exec_driver_sql(
            f"UPDATE usage {cached} WHERE system = 'second' AND phase = 'answer'"
        )
    card = Report.of_run(db, run).card
    assert list(map(cost_per_thousand, card.systems)) == pytest.approx([0.2, 0.4])
    assert run_cost(card) == "This run spent $0.40, of which $0.20 for judging. Cached replies were free."


def test_a_hidden_cost_makes_the_total_a_lower_bound(db):
    card = report_of(db, {"hosted": {"remote": True}}, questions=1000).card
    assert cost_per_thousand(card.systems[0]) is None
    assert run_cost(card).startswith("This run spent at least $0.30")


def test_ingestion_that_another_run_paid_for_is_not_in_the_total(db):
    card = report_of(db, {"a": 0.5}, questions=1000).card
    card.systems[0].usage["ingest"] = card.systems[0].usage["answer"]
    assert run_cost(card).startswith("This run spent $0.50")
    card.run.ingested_by = "r1234567"
    assert run_cost(card).startswith("This run spent $0.30")


def test_reading_formats_use_short_names_and_data_formats_the_full_ones(db):
    report = report_of(db, dict.fromkeys(HYBRIDS, 0.5), spec={"k": 7})
    markdown = export_bytes(report, "md").decode().partition("## Disclosure")[0]
    assert "| hybrid (dense_weight=1) |" in markdown and "speaker_weight" not in markdown
    assert "locomo, k = 7" in markdown
    assert [system["name"] for system in document_of(report)["systems"]] == HYBRIDS
    assert HYBRIDS[0] in export_bytes(report, "csv").decode()


@pytest.mark.slow
def test_the_list_of_runs_shows_k_and_short_names(monkeypatch):
    from tests.support.engine import database

    monkeypatch.setenv("COLUMNS", "200")
    store_run(database(), dict.fromkeys(HYBRIDS, 0.5), spec={"k": 77})
    listed = command("runs")
    assert " 77 " in listed and "hybrid (dense_weight=0), hybrid (dense_weight=1)" in listed


def test_a_chart_keeps_the_middle_of_a_long_name():
    assert len({label(f"our own memory, with the {size} index and no cache") for size in "SML"}) == 3


def test_a_split_table_keeps_every_system_beside_its_row_headings(db):
    table = sections.categories(report_of(db, dict.fromkeys("abcdefg", 0.5)).card)
    first, second = table.split(5)
    assert [*first.columns, *second.columns[2:]] == table.columns
    assert [[*a, *b[2:]] for a, b in zip(first.rows, second.rows, strict=True)] == table.rows
    assert [row[:2] for row in second.rows] == [row[:2] for row in table.rows]


def test_our_commands_are_code_or_controls_and_a_users_backticks_are_text(db):
    name = "`membench resume`"
    report = report_of(db, {name: {"warnings": ["Try `--limit`."]}}, check=None)
    card = report.card
    assert "`membench report-card --run`" in export_bytes(report, "md").decode()
    shown = " ".join(piece for each in card.warnings for piece, _ in for_dashboard(card, each))
    assert "button Check the judge" in shown and "report-card" not in shown
    assert f"{name}: Try `--limit`." in shown
    assert for_dashboard(card, "Lower --workers.") == [("Lower “Workers”.", False)]
    assert for_dashboard(card, "Run `uv sync`.") == [("Run ", False), ("uv sync", True), (".", False)]
