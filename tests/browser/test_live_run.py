"""A judged run, set up in the browser and held midway by its model server."""

import threading

import pytest
from playwright.sync_api import expect

from membench.store.runs import get_run
from tests.support.dashboard import Dashboard, button, choose, enter, settle
from tests.support.model_server import ModelServer, plausible_reply

pytestmark = pytest.mark.slow


def state(page):
    return page.locator(".mb-run-title .mb-state")


def test_a_run_survives_a_reload_and_is_shared_by_two_tabs(visit, tmp_path):
    gate = threading.Event()

    def held_reply(call):
        if len(models.calls) > 6:
            gate.wait(300)
        return plausible_reply(call)

    with ModelServer(held_reply) as models, Dashboard(tmp_path) as server:
        page = visit(server=server)
        button(page, "Connect a model").click()
        page.get_by_label("OPENAI_API_KEY").fill(models.key)
        page.get_by_label("OPENAI_BASE_URL").fill(models.url)
        button(page, "Save and test").click()
        expect(page.get_by_text("lists 4 models")).to_be_visible()
        expect(page.get_by_label("OPENAI_API_KEY")).to_have_value("")

        button(page, "Done").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        enter(settle(page), "Limit", 8)
        expect(page.get_by_text("8 questions from")).to_be_visible()
        choose(settle(page), "Judge model", "gpt-4o-mini")
        expect(page.locator(".mb-estimate")).to_contain_text("About 104 model calls and $")
        assert not models.calls
        button(page, "Start").click()
        expect(state(page)).to_have_text("running")

        page.reload()
        expect(state(page)).to_have_text("running")
        expect(page.get_by_text("Time left")).to_be_visible()
        button(page, "Name and note").click()
        page.get_by_role("textbox", name="Name").fill("Half typed")

        other = visit("runs", server=server)
        button(other, "Cancel").click()
        for tab in (other, page):
            expect(state(tab)).to_have_text("cancelled")
        gate.set()
        button(other, "Resume").click()
        button(other, "Resume the run").click()
        for tab in (other, page):
            expect(state(tab)).to_have_text("finished")
        expect(page.locator(".mb-tiles")).to_contain_text("40 / 40")

        expect(page.get_by_role("textbox", name="Name")).to_have_value("Half typed")
        button(page, "Save").click()
        expect(page.locator(".mb-run-title h2")).to_have_text("Half typed")
        assert get_run(server.db, "latest").name == "Half typed"
    written = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in written if models.key.encode() in file.read_bytes()]
