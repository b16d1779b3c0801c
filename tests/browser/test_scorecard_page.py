import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from membench.reports.compare.verify import verify
from membench.reports.data.scorecard_file import parse_scorecard
from membench.store.jobs import mark_stopped, own_job
from tests.support.dashboard import button, download, open_page, settle
from tests.support.pages import open_app, text_of, upload
from tests.support.runs import store_run

pytestmark = pytest.mark.slow


def parameters(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def test_a_segment_of_the_cause_chart_leads_to_its_questions_and_back_to_its_tab(dashboard, visit):
    def result(system, repeat, index):
        return {"right": system == "alpha", "evidence_found": index % 2} if index else {"right": True}

    run = store_run(dashboard.db, result=result)
    wanted = {"run": run.id, "system": "beta", "cause": "partly_retrieved"}
    page = visit("scorecard", run=run.id)
    tab = page.get_by_role("tab", name="Why it failed")

    def come_back():
        settle(page).go_back()
        expect(tab).to_have_attribute("aria-selected", "true")
        expect(page.get_by_role("heading", name="The rule behind each cause")).to_be_visible()
        assert "system=" not in settle(page).url

    tab.click()
    expect(page.locator(".mb-cause-rules")).to_be_visible()
    link = page.get_by_role("row", name="Partly retrieved").get_by_role("link", name="20")
    assert dict(parse_qsl(urlsplit(link.get_attribute("href")).query)) == wanted
    settle(page).locator(".st-key-causes .bartext", has_text="20").click(force=True)
    expect(page.get_by_role("heading", name="Questions", exact=True)).to_be_visible()
    assert wanted.items() <= parameters(settle(page)).items()
    come_back()
    expect(open_page(page, "Questions").locator(".mb-grid")).to_be_visible()
    come_back()


def test_every_format_downloads_and_the_bundle_opens_in_an_empty_home(dashboard, visit):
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
    expect(page.get_by_text("Give the bundle only to people who may read that data")).to_be_visible()
    bundle = file("Download .membench")
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "export" not in url)
    expect(settle(page).get_by_role("dialog")).to_be_hidden()

    app, uploader = open_app("Questions"), "Import a run from a bundle (.membench)"
    assert "nothing was imported" in text_of(upload(app, uploader, "run.membench", bundle[:-20]))
    shown = text_of(upload(app, uploader, "run.membench", bundle))
    assert "What is fact" in shown and "imported" in shown and "nothing was" not in shown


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
