"""Places planted statements in a real history, in the person's own turns of speech."""

from collections import defaultdict
from datetime import date, timedelta
from typing import NamedTuple

from membench.drafting.planting.stories import Draws, Storyteller, UsedValues, wording
from membench.drafting.questions import CATEGORIES, DraftQuestion, Evidence
from membench.drafting.speakers import named_speakers
from membench.records import Case, Session, Turn
from membench.scoring.text import words_of

_MONTHS = "January February March April May June July August September October November December"
_DAYS_AGO = {1: "yesterday", 2: "the day before yesterday", 3: "three days ago", 7: "a week ago today"}
_UNDATED_END = date(2024, 12, 31)
_MOSTLY = 0.7


class _Spot(NamedTuple):
    """Just before one of the person's real turns."""

    session: int
    turn: int


class Planter:
    """Plants in one history after another. The same seed and histories give the same result."""

    def __init__(self, seed: int) -> None:
        self._seed, self._used = seed, UsedValues()

    def plant(self, history: Case, count: int) -> tuple[list[Session], list[DraftQuestion]]:
        """The history with `count` facts in it, and a question on each. Real turns stay as they are."""
        weaver = _Weaver(history, Draws(f"{self._seed}:{history.id}"))
        if not weaver.spots:
            return history.sessions, []
        known: set[str] = set()
        for session in history.sessions:
            for turn in session["turns"]:
                known.update(words_of(turn["text"]))
        teller = Storyteller(weaver.draws, known, self._used, count)
        categories = weaver.draws.shuffled(CATEGORIES)
        if count < len(CATEGORIES):  # One with no answer gives a keyless run nothing to score.
            categories.remove("unanswerable")
        # One depth from each of `count` equal stretches of the history.
        depths = weaver.draws.shuffled([(at + weaver.draws.fraction()) / count for at in range(count)])
        questions = [
            weaver.weave(f"{history.id}#planted-{at + 1}", teller, categories[at % len(categories)], depth)
            for at, depth in enumerate(depths)
        ]
        return weaver.sessions(), questions


class _Weaver:
    def __init__(self, history: Case, draws: Draws) -> None:
        self._history, self.draws = history, draws
        self.spots = [
            _Spot(number, at)
            for number, session in enumerate(history.sessions)
            for at, turn in enumerate(session["turns"])
            if turn["role"] == "user"
        ]
        self._spots_of: defaultdict[str, list[_Spot]] = defaultdict(list)
        for spot in self.spots:
            self._spots_of[self._turn(spot)["speaker"]].append(spot)
        self._named = named_speakers(history)
        self._in_lower_case = {
            speaker
            for speaker, spots in self._spots_of.items()
            if sum(self._turn(spot)["text"][:1].islower() for spot in spots) > _MOSTLY * len(spots)
        }
        self._added: defaultdict[_Spot, list[Turn]] = defaultdict(list)

    def weave(self, question_id: str, teller: Storyteller, category: str, depth: float) -> DraftQuestion:
        anchor = self.spots[int(depth * len(self.spots))]
        speaker = self._turn(anchor)["speaker"]
        story = teller.tell(category, speaker if self._named else None)
        spots = [anchor]
        while len(spots) < len(story.statements):
            spots.append(self._another_spot(speaker, spots))
        answer, said = story.answer, defaultdict(list)
        for (text, part), spot in zip(story.statements, sorted(spots), strict=True):
            if not answer:
                when, answer = self._when(self._history.sessions[spot.session]["date"])
                text = text.replace("{when}", when)
            said[part].append(self._say(spot, text))
        parts = (tuple(said[part]) for part in ("evidence", "outdated", "misleading"))
        return DraftQuestion(
            question_id, self._history.id, category, "planted", story.question, answer, *parts
        )

    def sessions(self) -> list[Session]:
        return [
            Session(
                id=session["id"],
                date=session["date"],
                turns=[
                    each
                    for at, turn in enumerate(session["turns"])
                    for each in (*self._added.get(_Spot(number, at), ()), turn)
                ],
            )
            for number, session in enumerate(self._history.sessions)
        ]

    def _another_spot(self, speaker: str, taken: list[_Spot]) -> _Spot:
        """In another session, if a few draws find one."""
        sessions = {spot.session for spot in taken}
        drawn = [self.draws.pick(self._spots_of[speaker]) for _ in range(8)]
        return min(drawn, key=lambda spot: (spot.session in sessions, spot in taken))

    def _when(self, session_date: str | None) -> tuple[str, str]:
        """How the speaker gives an event's day, and the day itself."""
        today = date.fromisoformat(session_date[:10]) if session_date else _UNDATED_END
        relative = bool(session_date) and self.draws.fraction() < 0.5
        ago = self.draws.pick(list(_DAYS_AGO) if relative else range(2, 60 if session_date else 700))
        day = max(today, date.min + timedelta(ago)) - timedelta(ago)
        written = f"{day.day} {_MONTHS.split()[day.month - 1]} {day.year}"
        return _DAYS_AGO[ago] if relative else f"on {written}", written

    def _say(self, spot: _Spot, statement: str) -> Evidence:
        """Adds the statement, and a reply if somebody is there to give one."""
        session, speaker = self._history.sessions[spot.session], self._turn(spot)
        text = f"{self.draws.pick(wording()['openers'])}{statement}.{self.draws.pick(wording()['closers'])}"
        text = text.lower() if speaker["speaker"] in self._in_lower_case else text[0].upper() + text[1:]
        said = self._add(spot, speaker, text)
        nearby = session["turns"][max(spot.turn - 1, 0) : spot.turn + 3]
        if listener := next((turn for turn in nearby if turn["speaker"] != speaker["speaker"]), None):
            self._add(spot, listener, self.draws.pick(wording()["replies"]))
        return Evidence.of(session, said)

    def _add(self, spot: _Spot, like: Turn, text: str) -> Turn:
        turn_id = f"{self._turn(spot)['id']}-planted-{len(self._added[spot]) + 1}"
        self._added[spot].append(Turn(id=turn_id, speaker=like["speaker"], role=like["role"], text=text))
        return self._added[spot][-1]

    def _turn(self, spot: _Spot) -> Turn:
        return self._history.sessions[spot.session]["turns"][spot.turn]
