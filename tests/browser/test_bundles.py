import pytest
from playwright.sync_api import expect

from tests.support.dashboard import Dashboard, button, download, settle
from tests.support.runs import store_run

pytestmark = pytest.mark.slow


def test_a_downloaded_bundle_opens_in_an_empty_home(dashboard, visit, tmp_path):
    run = store_run(dashboard.db, questions=6)
    page = visit("scorecard", run=run.id, tab="Export")
    expect(page.get_by_text("Give the bundle only to people who may read that data")).to_be_visible()
    bundle = download(page, button(page, "Download .membench"))
    with Dashboard(tmp_path / "second") as second:
        page = visit("questions", server=second)
        for content, shown in ((bundle[:-20], "nothing was imported"), (bundle, "What is fact")):
            file = {"name": "run.membench", "mimeType": "application/octet-stream", "buffer": content}
            page.locator("input[type=file]").set_input_files(file)
            expect(page.get_by_text(shown).first).to_be_visible()
        expect(settle(page).locator(".mb-stamp")).to_contain_text("imported")
