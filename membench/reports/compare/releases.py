"""Handles scorecards of earlier releases, whose figures may follow from rules that have since changed.

No earlier rule is kept. Such a file is shown as today's rules recompute it, so a file gains nothing by
claiming to be old.
"""

from packaging.version import Version

from membench import __version__
from membench.reports.analysis.usage import own_cost, own_list_cost
from membench.reports.model import Scorecard

RECOMPUTED = "This file is from an earlier release, and today's rules give other figures than it states."


def made_earlier(card: Scorecard) -> bool:
    """Whether an earlier release made the run, whichever release exported it."""
    return _is_earlier(card.disclosure.membench_version)


def written_earlier(card: Scorecard) -> bool:
    """Whether an earlier release computed the figures. It cannot have done so for a later release's run."""
    return _is_earlier(card.written_by) and made_earlier(card)


def with_todays_costs(card: Scorecard) -> Scorecard:
    """Add up each system's costs again from its metered calls, if an earlier release wrote the file."""
    if not written_earlier(card):
        return card
    systems = [
        each.model_copy(update={"cost_usd": own_cost(each.usage), "list_cost_usd": own_list_cost(each.usage)})
        if "usage" in each.model_fields_set
        else each
        for each in card.systems
    ]
    return card.model_copy(update={"systems": systems})


def _is_earlier(version: str) -> bool:
    try:
        return Version(version) < Version(__version__)
    except ValueError:
        return False
