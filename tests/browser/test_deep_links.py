import sys

import pytest
from playwright.sync_api import expect

from tests.conftest import ROOT
from tests.support.dashboard import Dashboard, button, choose
from tests.support.runs import store_run

pytestmark = pytest.mark.slow
PLAIN_STREAMLIT = {
    "command": (sys.executable, "-m", "streamlit", "run", "app.py", "--server.port"),
    "cwd": ROOT,
}


@pytest.mark.parametrize("start", [{}, PLAIN_STREAMLIT], ids=["membench ui", "streamlit run app.py"])
def test_a_link_to_a_filtered_question_works_on_a_cold_server(start, visit, tmp_path):
    with Dashboard(tmp_path, **start) as server:
        run = store_run(
            server.db, result=lambda system, _, index: {"right": system == "alpha" or index % 10 != 3}
        )
        newer = store_run(server.db)
        page = visit("questions", server=server, run=run.id, show="disagree", question="q13")
        expect(page.locator(".mb-question h2")).to_have_text("What is fact 13?")
        expect(page.get_by_text("2 of 4")).to_be_visible()
        expect(page.get_by_role("article", name="beta")).to_contain_text("wrong")
        choose(page, "Run", newer.id)
        page.wait_for_url(server.address("questions", run=newer.id))
        page.get_by_role("link", name="Launch").first.click()
        expect(button(page, "Start")).to_be_enabled()
