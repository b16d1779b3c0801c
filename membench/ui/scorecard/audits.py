"""Shows the latest audits of a scorecard's systems, and links to a new one."""

from membench.reports.model import Scorecard
from membench.reports.render.audits import latest_audits
from membench.reports.render.charts.colours import system_colours
from membench.reports.wording import listed
from membench.ui import plain
from membench.ui.navigation import link
from membench.ui.scorecard.pieces import show_table


def show_audits(card: Scorecard, run_id: str | None) -> None:
    show_table(latest_audits(card), system_colours(card.systems))
    if unaudited := [s.name for s in card.systems if s.role == "contender" and not s.audit]:
        plain.caption(f"Not audited with these options: {listed(unaudited)}.")
    if run_id:
        link("Audit", "Audit these systems", clone=run_id)
