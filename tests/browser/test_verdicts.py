"""What the dashboard says about a crowded run, a repeat and a mistyped judge."""

import pytest
from playwright.sync_api import expect

from membench.store.results import list_passes
from membench.store.runs import get_run
from tests.support.dashboard import Dashboard, settle
from tests.support.model_server import ModelServer, Raw
from tests.support.runs import store_run

pytestmark = pytest.mark.slow
UNKNOWN_MODEL = Raw(404, {"error": {"message": "No such model", "code": "model_not_found"}})


@pytest.fixture(scope="module")
def server(chromium, tmp_path_factory):
    with (
        ModelServer(lambda call: UNKNOWN_MODEL) as models,
        Dashboard(
            tmp_path_factory.mktemp("verdicts"), OPENAI_BASE_URL=models.url, OPENAI_API_KEY=models.key
        ) as app,
    ):
        yield app


def test_a_verdict_on_eight_systems_takes_three_lines(server, visit):
    run = store_run(
        server.db,
        {f"memory-layer-{number}": 0.6 for number in range(8)},
        result=lambda system, r, index: {"leaks": int(system[-1] > "4")} if index else {"status": "error"},
        plan={"narrowed": ["a limit: 40 of 1,540 questions"]},
    )
    page = visit("scorecard", server=server, run=run.id)
    page.set_viewport_size({"width": 1366, "height": 768})
    verdict = settle(page).locator(".mb-pick")
    expect(verdict).to_contain_text("served another user's memory")
    lines = """node => {
        return Math.round(node.offsetHeight / parseFloat(getComputedStyle(node).lineHeight));
    }"""
    assert verdict.evaluate(lines) <= 3


def test_the_leaderboard_says_that_a_repeat_reproduced_its_original(server, visit):
    original = store_run(server.db, {"alpha": 1.0, "beta": 0.0}, questions=30)
    store_run(
        server.db,
        {"alpha": 1.0, "beta": 0.0},
        questions=30,
        plan={"repeat_of": {"id": original.id, "source": original.id, "sha256": "a" * 64}},
    )
    page = visit("leaderboard", server=server)
    expect(page.get_by_text("Reproduced exactly")).to_be_visible()
    expect(page.locator(".mb-verdict")).to_contain_text("Pick alpha.")


def test_a_judge_that_never_replies_is_reported_and_changes_nothing(server, visit):
    run = store_run(server.db, questions=4)
    page = visit("judge", server=server, run=run.id)
    page.get_by_role("combobox", name="Judge models").click()
    page.get_by_role("option", name="gpt-4o", exact=True).click()
    page.keyboard.press("Escape")
    settle(page).get_by_role("button", name="Add a pass").click()
    expect(page.get_by_text("no pass was added")).to_be_visible()
    assert (get_run(server.db, run.id).state, len(list_passes(server.db, run.id))) == ("finished", 1)
