import re

import pytest
from playwright.sync_api import expect

from membench.reports.decision.assumptions import saved_path
from membench.reports.render import exports
from membench.reports.scorecard import Report
from tests.support.dashboard import button, choose, download, enter, settle
from tests.support.runs import CEILING, FLOOR, store_run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("count", [8, 20])
def test_the_brief_prints_on_one_page(chromium, db, tmp_path, count):
    wordy = {"skill": 0.3, "remote": True, "warnings": ["It dropped some of what it was sent. " * 30]}
    names = [f"the memory layer that we are trying out, in its variant {n}" for n in range(count)]
    run = store_run(
        db,
        dict.fromkeys(names, wordy) | {"no-memory": FLOOR, "oracle": CEILING},
        categories=[f"a category with quite a long name, number {n}" for n in range(8)],
        result=lambda system, repeat, index: {"leaks": int(system in names[:2] and not index)},
        spec={"name": "A long name for a run. " * 4},
        plan={"narrowed": ["only some of the conversations " * 20]},
    )
    (path,) = exports.export(Report.of_run(db, run), "html", tmp_path / "report.html")
    context = chromium.browser.new_context(offline=True, java_script_enabled=False)
    page = context.new_page()
    page.goto(path.as_uri())
    assert page.locator(".brief tbody tr").count() == min(count, 10)
    expect(page.locator(".brief")).to_contain_text("nothing is picked.")
    page.evaluate("document.querySelectorAll('main > :not(:first-child), footer').forEach((e) => e.remove())")
    for paper in ("A4", "Letter"):  # The brief, and the heading that starts the next page.
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 2
    context.close()


def test_a_plan_settles_a_tie_survives_a_reload_and_reaches_the_export(dashboard, visit, request):
    request.addfinalizer(lambda: saved_path(dashboard.home).unlink(missing_ok=True))
    systems = {"vendor": {"remote": True}, "own": 0}
    run = store_run(
        dashboard.db, systems, questions=200, result=lambda system, repeat, index: {"right": index % 3 > 0}
    )
    page = visit("scorecard", run=run.id, tab="Monthly bill")
    pick = page.locator(".mb-pick")
    expect(pick).to_contain_text("Cost would decide, but is unknown for vendor.")
    enter(page, "Users", 2000)
    expect(page.locator(".mb-brief")).to_contain_text("Bills are for 2,000 users")
    enter(settle(page), "Dollars a message", 0.000001)
    expect(page.get_by_text("Entered for vendor: $0.000001 a message.")).to_be_visible()
    enter(settle(page), "Dollars a search", 0)
    expect(pick).to_contain_text("Pick vendor.")
    choose(settle(page), "Plan or own costs of", "own")
    expect(page.get_by_label("Dollars a message", exact=True)).to_have_value("")

    page.reload()
    expect(settle(page).get_by_label("Users", exact=True)).to_have_value("2000")
    expect(page.locator(".mb-pick")).to_contain_text("$8.20 a month, against $16.00")
    button(page, "Export").click()
    assert b"$8.20 a month" in download(page, button(page, "Download .html"))
