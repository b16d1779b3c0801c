import pytest
from playwright.sync_api import expect

from tests.support.dashboard import settle
from tests.support.layout import ILLEGIBLE, OFF_SCREEN
from tests.support.runs import CEILING, FLOOR, add_pass, store_run

pytestmark = pytest.mark.slow
WEIGHTS = (0, 0.5, 1)
SYSTEMS = {
    f"hybrid (embedding_model=org/a-long-name,dense_weight={w},speaker_weight=0)": 0.7 for w in WEIGHTS
}
SYSTEMS |= {"bm25": 0.6, "mem0": 0.5, "zep": 0.6, "no-memory": FLOOR, "oracle": CEILING}
NAME = "Vendor shortlist for the support assistant, second round, with the tuned hybrid weights"


def test_eight_systems_can_be_read_on_a_laptop_and_on_a_phone(dashboard, visit):
    run = store_run(dashboard.db, SYSTEMS, spec={"name": NAME})
    page = visit("scorecard", run=run.id)
    page.set_viewport_size({"width": 1366, "height": 768})
    expect(page.get_by_text(NAME, exact=True)).to_be_visible()
    expect(page.locator(".mb-run-cost")).to_have_text("This run spent $0.32, of which $0.0320 for judging.")
    row = page.locator(".mb-standings tr", has_text="hybrid (dense_weight=0.5)")
    expect(row.locator("td")).to_contain_text(["%", "$8.00", " ms", "not audited"])
    expect(row.locator(".mb-cost small")).to_contain_text("/ $")
    expect(page.locator(".mb-standings tbody tr").first).to_be_in_viewport()

    page.set_viewport_size({"width": 390, "height": 844})
    page.reload()
    expect(settle(page).locator(".js-plotly-plot .ytick")).to_have_count(4 + 8)
    page.wait_for_function(f"() => ({ILLEGIBLE})().length === 0")
    assert page.locator(".mb-standings td").evaluate_all(OFF_SCREEN) == []

    page.goto(dashboard.address("questions", run=run.id))
    names = settle(page).locator(".mb-grid .mb-name")
    expect(names).to_contain_text([f"hybrid (dense_weight={weight})" for weight in WEIGHTS])
    assert page.locator(".mb-cell, .mb-name").evaluate_all(OFF_SCREEN) == []

    judged = store_run(dashboard.db)
    add_pass(dashboard.db, judged, lambda *_: "wrong", model="gpt-4o-mini-2024-07-18")
    page.goto(dashboard.address("judge", run=judged.id))
    passes = settle(page).locator(".mb-figures .mb-panel", has_text="Kappa")
    assert passes.evaluate("panel => panel.scrollWidth <= panel.clientWidth")


def test_a_verdict_on_eight_systems_takes_three_lines(dashboard, visit):
    run = store_run(
        dashboard.db,
        {f"memory-layer-{number}": 0.6 for number in range(8)},
        result=lambda system, r, index: {"leaks": int(system[-1] > "4")} if index else {"status": "error"},
        plan={"narrowed": ["a limit: 40 of 1,540 questions"]},
    )
    page = visit("scorecard", run=run.id, tab="Monthly bill")  # A tab with no chart to draw.
    page.set_viewport_size({"width": 1366, "height": 768})
    verdict = settle(page).locator(".mb-pick")
    expect(verdict).to_contain_text("served another user's memory")
    lines = "node => Math.round(node.offsetHeight / parseFloat(getComputedStyle(node).lineHeight))"
    assert verdict.evaluate(lines) <= 3
