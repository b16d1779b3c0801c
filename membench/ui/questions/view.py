"""Holds the Questions page's selection and filters. The fields are its URL parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from membench.reports.analysis.causes import cause
from membench.reports.wording import category_name
from membench.ui.url_view import UrlView

SHOWS = {
    "all": "All",
    "failed": "Failed",
    "disagree": "Systems disagree",
    "all_failed": "All failed",
    "pair": "A right, B wrong",
    "cannot_tell": "Cannot tell",
    "flagged": "Flagged",
    "suspect": "Suspect golds",
}
SHOWS_ACROSS_RUNS = {"fixed": "Fixed", "regressed": "Regressed"}


@dataclass(frozen=True)
class View(UrlView):
    against: str = ""  # Another run on the same data, taken as the earlier one.
    show: str = "all"
    right: str = ""  # With show=pair, the system that is right.
    wrong: str = ""  # With show=pair, the system that is wrong.
    system: str = ""  # Whose failures count; all contenders' by default.
    category: str = ""
    case: str = ""
    cause: str = ""
    text: str = ""
    question: str = ""
    repeat: str = ""  # From 0, as in the scorecard.

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> Self:
        view = super().of(parameters)
        return view if view.show in view.shows else replace(view, show="all")

    @property
    def shows(self) -> dict[str, str]:
        return SHOWS | (SHOWS_ACROSS_RUNS if self.against else {})

    @property
    def summary(self) -> str:
        """The filters in force, in a few words."""
        show = "" if self.show == "all" else self.shows[self.show]
        filters = (
            show,
            self.system,
            category_name(self.category),
            self.case,
            self.cause and cause(self.cause).title,
            self.text,
        )
        return ", ".join(each[:30] for each in filters if each)
