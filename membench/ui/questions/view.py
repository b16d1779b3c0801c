"""Holds the Questions page's selection and filters. The fields are its URL parameters."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Self
from urllib.parse import urlencode

from membench.reports.analysis.causes import cause

SHOWS = {
    "all": "All",
    "failed": "Failed",
    "disagree": "Systems disagree",
    "all_failed": "All failed",
    "pair": "A right, B wrong",
    "flagged": "Flagged",
}
SHOWS_ACROSS_RUNS = {"fixed": "Fixed", "regressed": "Regressed"}


@dataclass(frozen=True)
class View:
    run: str = ""
    against: str = ""  # Another run on the same data, taken as the earlier one.
    show: str = "all"
    right: str = ""  # With show=pair: the system that is right...
    wrong: str = ""  # ...and the one that is wrong.
    system: str = ""  # Whose failures count; all contenders' by default.
    category: str = ""
    case: str = ""
    cause: str = ""
    text: str = ""
    page: str = ""
    question: str = ""
    repeat: str = ""  # From 0, as in the scorecard.

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> Self:
        view = cls(**{each.name: parameters[each.name] for each in fields(cls) if parameters.get(each.name)})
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
            self.category,
            self.case,
            self.cause and cause(self.cause).title,
            self.text,
        )
        return ", ".join(each[:30] for each in filters if each)

    def parameters(self, **changes: str) -> dict[str, str]:
        defaults = asdict(View())
        return {name: value for name, value in (asdict(self) | changes).items() if value != defaults[name]}

    def url(self, **changes: str) -> str:
        return "?" + urlencode(self.parameters(**changes))


def whole_number(text: str) -> int:
    """A URL can hold anything; what is not a number counts as 0."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0
