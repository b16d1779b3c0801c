import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from membench.reports.compare.verify import verify
from membench.reports.data.scorecard_file import parse_scorecard
from membench.reports.render.brief import brief_of
from membench.reports.scorecard import build_scorecard
from membench.store.jobs import mark_stopped, own_job
from tests.support.dashboard import button, choose, download, settle
from tests.support.runs import CEILING, FLOOR, add_pass, store_run

pytestmark = pytest.mark.slow


def parameters(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def test_the_verdict_comes_first_and_every_tab_backs_it_up(dashboard, visit):
    run = store_run(
        dashboard.db,
        {"alpha": 0.9, "beta": 0.4, "none": FLOOR, "oracle": CEILING},
        repeats=2,
        errata=[1, 2],
        result=lambda system, repeat, index: {"status": "error", "error": "Boom."} if index == 0 else {},
    )
    run = add_pass(dashboard.db, run, lambda system, *_: "correct" if system == "alpha" else "wrong")
    page = visit("scorecard", run=run.id)
    expect(page.locator(".mb-verdict")).to_contain_text(brief_of(build_scorecard(dashboard.db, run)).why)
    expect(page.locator(".mb-stamp")).to_contain_text("partial")
    expect(page.locator(".mb-standings th", has_text="floor")).to_be_visible()
    choose(page, "Metric", "MRR")
    expect(page.get_by_role("heading", name="MRR by category")).to_be_visible()

    page.get_by_role("tab", name="Trade-offs").click()
    expect(page.get_by_role("heading", name="Recall against k")).to_be_visible()
    page.get_by_role("tab", name="Evidence").click()
    headings = {
        "Is the lead real?": [
            *("Pairwise wins", "Against the references", "Worst and best case", "Spread over repeats"),
            *("Judging passes", "Known faulty golds"),
        ],
        "Disclosure": ["Systems", "Prompts"],
        "All figures": ["Results", "Other metrics"],
        "Verify and repeat": ["Verify", "Repeat"],
    }
    for fold, titles in headings.items():
        page.locator("summary", has_text=fold).click()
        for title in titles:
            expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
        settle(page)
    metrics = page.locator(".mb-figures", has_text="Other metrics").locator("tbody tr")
    assert metrics.count() == metrics.locator("abbr[title]").count() > 5

    button(page, "Verify").click()
    expect(page.get_by_text("follows from the 320 question rows")).to_be_visible()


def test_a_segment_of_the_cause_chart_leads_to_its_questions(dashboard, visit):
    def result(system, repeat, index):
        return {"right": system == "alpha", "evidence_found": index % 2} if index else {"right": True}

    run = store_run(dashboard.db, result=result)
    wanted = {"run": run.id, "system": "beta", "cause": "partly_retrieved"}
    page = visit("scorecard", run=run.id, tab="Why it failed")
    link = page.get_by_role("row", name="Partly retrieved").get_by_role("link", name="20")
    assert dict(parse_qsl(urlsplit(link.get_attribute("href")).query)) == wanted
    page.locator(".st-key-causes .bartext", has_text="20").click(force=True)
    expect(page.get_by_role("heading", name="Questions", exact=True)).to_be_visible()
    assert wanted.items() <= parameters(settle(page)).items()


def test_every_format_downloads(dashboard, visit):
    run = store_run(dashboard.db)
    page = visit("scorecard", run=run.id, tab="Export")

    def file(label):
        return download(page, button(page, label))

    card = parse_scorecard(file("Download .json"), "download")
    assert card.run.id == run.id and verify(card).ok
    assert b"Coverage: complete" in file("Download .md")
    assert b"Coverage: complete" in file("Download .html")
    assert len(file("Download .csv").splitlines()) == 1 + 80
    assert json.loads(file("Side file"))["disclosure"]["k"] == 10
    answers = [json.loads(line)["hypothesis"] for line in file("Download .jsonl").splitlines()]
    assert answers == [row.answer for row in card.questions if row.system == "alpha"]
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "export" not in url)
    expect(settle(page).get_by_role("dialog")).to_be_hidden()


def test_a_run_in_progress_says_so_until_it_ends(dashboard, visit):
    run = store_run(dashboard.db)
    with own_job(dashboard.db, run.id):
        mark_stopped(dashboard.db, run.id, "running")
        page = visit("scorecard", run=run.id, tab="All figures")
        expect(page.get_by_text("This run is still going")).to_be_visible()
        mark_stopped(dashboard.db, run.id, "finished")
    expect(page.locator(".mb-stamp")).to_contain_text("complete")
    expect(page.get_by_text("This run is still going")).to_be_hidden()
    expect(page.get_by_role("heading", name="Results")).to_be_visible()
    page.reload()  # The link named a fold, which is no tab of its own.
    expect(page.get_by_role("heading", name="Results")).to_be_visible()
