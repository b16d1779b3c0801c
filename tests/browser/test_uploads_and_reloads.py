import pytest
from playwright.sync_api import expect

from membench.benchmarks import custom
from tests.support.dashboard import enter, open_page, settle

pytestmark = pytest.mark.slow


@pytest.fixture
def slow_down(visit):
    """Halves a tab's speed. It is restored before the tab closes, since later tabs share its renderer."""
    sessions = []

    def throttle(page):
        sessions.append(page.context.new_cdp_session(page))
        sessions[-1].send("Emulation.setCPUThrottlingRate", {"rate": 2})

    yield throttle
    for session in sessions:
        session.send("Emulation.setCPUThrottlingRate", {"rate": 1})


def test_the_last_upload_is_used_and_outlasts_a_reload_and_another_page(visit, slow_down):
    page = visit()
    page.get_by_role("button", name="Your own data").click()
    expect(page.get_by_text("Upload your data, or give its path.")).to_be_visible()
    slow_down(page)  # A slow browser answers for widgets that the server has already replaced.
    for name, content, shown in [
        ("a.csv", custom.template("csv"), "4 questions from 2 conversations"),
        ("b.csv", custom.template("csv") + b"sam,m3,,Sam,Yes, I will,,,,", "b.csv, line"),
        ("c.csv", custom.template("csv") + b"sam,q5,,,,Who?,Sam,fact,m1", "5 questions from 2 conversations"),
    ]:
        page.locator("input[type=file]").set_input_files(
            {"name": name, "mimeType": "text/csv", "buffer": content}
        )
        expect(page.get_by_text(shown).first).to_be_visible()
    enter(settle(page), "Limit", 3)
    expect(page.locator("code", has_text="--limit 3")).to_contain_text("c.csv")
    open_page(open_page(page, "Setup"), "Launch")
    expect(page.get_by_text("Using your upload c.csv")).to_be_visible()
    page.wait_for_url("**form=*")
    page.reload()
    expect(page.locator("code", has_text="--limit 3")).to_contain_text("c.csv")
    expect(page.get_by_label("Limit", exact=True)).to_have_value("3")


def test_quick_clicks_on_tiles_all_count_once(visit):
    page = visit()
    # Each click's rerun interrupts the one before it.
    page.evaluate(
        """async () => {
            for (const name of ["recent", "oracle", "word-overlap", "refuse", "oracle", "no-memory"]) {
                document.querySelector(`[data-action="${name}"]`).click();
                await new Promise((go) => setTimeout(go));
            }
        }"""
    )
    expect(page.locator(".mb-plan dd").first).to_have_text("bm25, refuse, oracle")


def test_a_dialog_follows_a_change_of_theme(visit):
    page = visit()
    page.get_by_role("button", name="Connect a model").click()
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        expect(page.get_by_role("dialog")).to_have_css("color-scheme", theme)
