"""Chooses the language in which each person's facts are planted."""

from collections import Counter
from collections.abc import Iterable

from membench.drafting.planting.wording import PLANTED_LANGUAGES
from membench.errors import InputError
from membench.records import Case, Progress
from membench.reports.wording import counted
from membench.scoring.languages import LANGUAGES, language_of

_WAY_FORWARD = (
    f"Facts can be planted in {', '.join(LANGUAGES[code] for code in PLANTED_LANGUAGES)}. For any other "
    "language, have a model write the questions: give --model M without --plant, or choose that on the page."
)


class PlantingLanguages:
    """Finds each person's language. Somebody who says too little gets the one that most others write."""

    def __init__(self, histories: Iterable[Case], progress: Progress) -> None:
        told: dict[str, str | None] = {}
        for history in histories:
            turns = (turn for session in history.sessions for turn in session["turns"])
            told[history.id] = language_of([turn["text"] for turn in turns if turn["role"] == "user"])
            progress("Telling the languages apart", len(told), None)
        usual = next(iter(Counter(filter(None, told.values())).most_common()), ("en", 0))[0]
        spoken = {person: code or usual for person, code in told.items()}
        # A fact in another language than the history's would stand out, and change which system wins.
        self.by_person = {person: code for person, code in spoken.items() if code in PLANTED_LANGUAGES}
        self._others = Counter(code for code in spoken.values() if code not in PLANTED_LANGUAGES)

    @property
    def named(self) -> str:
        return _names(Counter(self.by_person.values()))

    def require_some(self) -> None:
        if self._others and not self.by_person:
            raise InputError(f"These logs are in {_names(self._others)}. {_WAY_FORWARD}")

    def warnings(self) -> list[str]:
        people = counted(self._others.total(), "person", "people")
        said = f"Nothing was planted for {people} writing in {_names(self._others)}. {_WAY_FORWARD}"
        return [said] if self._others else []


def _names(counts: Counter[str]) -> str:
    *names, last = [LANGUAGES[code] for code, _ in counts.most_common()] or [""]
    return f"{', '.join(names)} and {last}" if names else last
