"""Chooses the turns and memories that the Memories page shows, and lays them out session by session."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from membench.adapters.support.chunking import turn_text
from membench.records import Question, Session, Turn
from membench.reports.data.memories import FLAG_TITLES, Remembered
from membench.ui.url_view import UrlView

SHOWS = {"all": "All", **FLAG_TITLES, "not_held": "Possibly not held", "explained": "Read by a model"}
_PAGE_LINES = 60  # The most turns, or memories of one system, on a page.
_FEW_SOURCES = 4  # A search shows a memory's source turns only if there are at most so many.


@dataclass(frozen=True)
class MemoriesView(UrlView):
    case: str = ""
    repeat: str = ""  # From 0, as in the scorecard.
    system: str = ""
    show: str = "all"
    text: str = ""
    question: str = ""  # Only this question's evidence, and the memories that bear on it.
    source: str = ""  # Only this turn or session, and the memories that name it.

    def whole(self, **changes: str) -> str:
        """Return the URL of the same conversation and systems, without the other filters."""
        return MemoriesView(self.run, "", self.case, self.repeat, self.system).url(**changes)


class Selection(NamedTuple):
    turns: set[str]
    memories: dict[str, list[int]]  # By system, their places in its listing.


class Row(NamedTuple):
    session: Session | None  # None for the memories that name no source.
    turns: list[Turn]
    memories: list[list[int]]  # For each system shown.


def select(
    view: MemoriesView, remembered: Remembered, systems: Sequence[str], questions: Sequence[Question] | None
) -> Selection:
    """Choose the turns and memories that match the view. With `questions`, keep only what bears on them."""
    sessions = remembered.case.sessions
    turns = set(remembered.case.session_of_turn)
    chosen = {system: list(range(len(remembered.memories[system]))) for system in systems}
    if view.question and questions:
        turns = _with_neighbours(sessions, evidence_of(questions))
        chosen = {system: remembered.about(system, questions[0]) for system in systems}
    elif questions is not None or view.source:
        sources = [view.source] if view.source else list(evidence_of(questions or ()))
        turns = _with_neighbours(sessions, sources, reach=2 if view.source else 0)
        chosen = {system: remembered.citing(system, sources) for system in systems}
    flag, wanted = (
        view.show if view.show in (*FLAG_TITLES, "explained") else None,
        view.text.strip().casefold(),
    )
    if not (flag or wanted):
        return Selection(turns, chosen)
    shown = set()
    if not flag:
        said = (turn for session in sessions for turn in session["turns"])
        shown = {turn["id"] for turn in said if wanted in turn_text(turn).casefold()}
    for system, places in chosen.items():
        memories = remembered.memories[system]
        places[:] = [
            at
            for at in places
            if wanted in memories[at].text.casefold()
            and (
                not flag
                or flag in memories[at].flags
                or (flag == "explained" and (system, memories[at].text) in remembered.opinions)
            )
        ]
        for at in places:
            if len(memories[at].source_ids) <= _FEW_SOURCES:
                shown.update(memories[at].source_ids)
            if opinion := remembered.opinions.get((system, memories[at].text)):
                shown.update(quote["label"] for quote in opinion.quotes)
    return Selection(turns & shown, chosen)


def evidence_of(questions: Sequence[Question]) -> set[str]:
    return {source for question in questions for source in question.evidence or question.evidence_sessions}


def pages_of(remembered: Remembered, selection: Selection, *, turns_first: bool) -> list[list[Row]]:
    """Split the sessions into pages, in time order. `turns_first` puts those with a selected turn first."""
    pages: list[list[Row]] = []
    room = 0
    for row in sorted(_rows(remembered, selection), key=lambda row: turns_first and not row.turns):
        lines = max([len(row.turns), *map(len, row.memories)])
        if lines > room:
            pages.append([])
            room = _PAGE_LINES
        pages[-1].append(row)
        room -= lines
    return pages


def _rows(remembered: Remembered, selection: Selection) -> Iterator[Row]:
    columns = [_by_session(remembered, system, places) for system, places in selection.memories.items()]
    for session in [*remembered.case.sessions, None]:
        turns = [turn for turn in session["turns"] if turn["id"] in selection.turns] if session else []
        memories = [column.get(session["id"] if session else None, []) for column in columns]
        for start in range(0, max([len(turns), *map(len, memories)]), _PAGE_LINES):
            part = slice(start, start + _PAGE_LINES)
            yield Row(session, turns[part], [places[part] for places in memories])


def _by_session(remembered: Remembered, system: str, places: list[int]) -> Mapping[str | None, list[int]]:
    grouped = defaultdict(list)
    for at in places:
        grouped[remembered.session_of(remembered.memories[system][at])].append(at)
    return grouped


def _with_neighbours(sessions: Sequence[Session], sources: Collection[str], reach: int = 1) -> set[str]:
    """Return the named turns with those beside them, and every turn of the named sessions."""
    named = set(sources)
    return {
        near["id"]
        for session in sessions
        for at, turn in enumerate(session["turns"])
        if turn["id"] in named or session["id"] in named
        for near in session["turns"][max(at - reach, 0) : at + reach + 1]
    }
