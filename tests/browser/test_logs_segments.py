import pytest
from playwright.sync_api import expect

from membench.drafting.workspace import Workspace
from tests.support import logs
from tests.support.dashboard import button, choose, open_page, settle

pytestmark = pytest.mark.slow
SAID = {"cli": "Mi tienda está en Vigo y abre a las nueve.", "mesa": "Gracias por avisar, lo hemos anotado."}


def test_from_a_table_with_odd_columns_to_results_by_plan(visit, dashboard, tmp_path):
    rows = [
        {"cuenta": account, "fecha": f"2025-03-0{day}", "parte": side, "plan": plan, "mensaje": text}
        for account, plan in (("A17", "equipo"), ("B02", "gratis"))
        for day in (1, 2)
        for side, text in SAID.items()
    ]
    # Each choice has the logs read again by a new process, so only one box of each kind is clicked.
    workspace = Workspace.new(dashboard.home)
    columns = {"text": "mensaje", "date": "fecha", "person": "cuenta"}
    workspace.change(logs=str(logs.write(tmp_path / "soporte.csv", rows)), columns=columns, plant=3)
    page = visit("logs", id=workspace.id)
    expect(page.get_by_text("Name it with “Role column” set to parte")).to_be_visible()
    for label, option, then in (
        ("Role column", "parte", "These roles could be"),
        ("The assistant is called", "mesa", "2 people, 4 sessions"),
        ("Results by", "plan", "People by plan: equipo (1); gratis (1)."),
    ):
        choose(settle(page), label, option)
        expect(page.get_by_text(then)).to_be_visible()
    expect(page.locator("code").last).to_contain_text("--role mesa=assistant --segment plan")
    button(settle(page), "Plant the facts").click()
    expect(page.locator(".mb-drafted")).to_be_visible()
    button(settle(page), "Start the bake-off").click()
    expect(page.locator(".mb-state", has_text="finished").first).to_be_visible()
    expect(open_page(page, "Scorecard").get_by_text("plan: equipo")).to_be_visible()
