"""Which questions the Questions page lists. The fields are its URL parameters."""

from dataclasses import dataclass


@dataclass(frozen=True)
class QuestionFilter:
    show: str = ""  # failed, disagree, all_failed, pair, flagged; with `against` also fixed and regressed.
    system: str = ""  # Look at this system's outcomes only.
    category: str = ""
    case: str = ""
    cause: str = ""
    text: str = ""
    right: str = ""  # With show=pair: the system that is right...
    wrong: str = ""  # ...and the one that is wrong.
    against: str = ""  # The id of an earlier run.
