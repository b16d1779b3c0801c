"""Every tab of the Scorecard, Leaderboard and Judge pages shows hostile text as it is."""

import pytest
from playwright.sync_api import expect

from membench.records import Question
from membench.reports.compare.sources import import_scorecard
from membench.reports.render import exports
from membench.reports.scorecard import Report
from membench.scoring.interface import Judgment
from membench.scoring.judge_probes import Probe
from membench.scoring.report_card import mark
from membench.spec import JudgeSpec
from membench.store.changes import ResultKey
from membench.store.report_cards import save_card
from membench.store.reviews import set_override
from tests.support.dashboard import button, choose, expand, open_page, settle
from tests.support.runs import add_pass, store_run

pytestmark = pytest.mark.slow
# Short enough for a chart to show it whole. The addresses are the app's own.
HOSTILE = "=![](/i)<img src=/h>$x$"


def expect_literal(page, scope):
    expect(scope.get_by_text(HOSTILE).locator("visible=true").first).to_be_visible()
    assert not settle(page).locator(".katex, img[src$='/i'], img[src$='/h']").count()


def test_hostile_text_is_literal_in_every_tab(dashboard, visit):
    db, systems = dashboard.db, {HOSTILE: 0.9, "other": 0.3}
    store_run(db, systems, spec={"name": f"odd {HOSTILE}", "answer_model": HOSTILE})
    run = store_run(
        db,
        systems,
        categories=[HOSTILE],
        question=lambda index: {"text": HOSTILE, "gold": HOSTILE},
        spec={"name": HOSTILE, "k": 9},
    )
    run = add_pass(db, run, lambda system, *_: "correct" if system == HOSTILE else "wrong", model=HOSTILE)
    set_override(db, ResultKey(run.id, HOSTILE, 0, "q0"), "wrong", HOSTILE)
    probe = Probe(Question("q", HOSTILE, HOSTILE, HOSTILE), HOSTILE, HOSTILE, False)
    card = mark([(probe, Judgment("correct", None, []))], source=HOSTILE, seed=0)
    save_card(db, HOSTILE, JudgeSpec(models=(HOSTILE,)), card)
    import_scorecard(db, exports.export_bytes(Report.of_run(db, run), "json"), HOSTILE)

    def open_tab(name):
        page.get_by_role("tab", name=name).click()
        return page.get_by_role("tabpanel", name=name)

    page = visit("scorecard", run=run.id)
    expect_literal(page, page.locator(".js-plotly-plot"))
    for name in ("Why it failed", "Trade-offs"):
        expect_literal(page, open_tab(name))
    open_tab("Evidence")
    for name in ("Is the lead real?", "All figures", "Disclosure", "Verify and repeat"):
        page.locator("summary", has_text=name).click()
        expect_literal(page, page.locator("details", has=page.locator("summary", has_text=name)))

    open_page(page, "Judge")
    expand(page, "Import official verdicts, or others made elsewhere")
    for name in ("Verdicts", "Report card"):
        expect_literal(page, open_tab(name))
    labels = open_tab("Your labels")
    expect_literal(expand(page, "Override the judge's verdicts"), labels)
    button(labels, "Start labelling").click()
    expect_literal(page, page.locator(".mb-blind"))

    choose(open_page(page, "Leaderboard"), "Runs and scorecards", "odd =")
    expect_literal(page, page.locator(".mb-figures", has_text="What differs"))
    page.get_by_text("Imported scorecards").click()
    expect_literal(page, page.locator(".mb-verdict"))
