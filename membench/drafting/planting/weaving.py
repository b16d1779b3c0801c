"""Places planted statements in a real history, in the person's own turns of speech."""

import math
from collections import defaultdict
from datetime import date, timedelta
from typing import NamedTuple

from membench.benchmarks.draws import Draws
from membench.drafting.planting.stories import Storyteller, UsedValues, Vocabulary
from membench.drafting.planting.wording import Wording, wording
from membench.drafting.questions import CATEGORIES, DraftQuestion, Evidence
from membench.drafting.speakers import named_speakers
from membench.records import Case, Session, Turn

_UNDATED_END = date(2024, 12, 31)
_MOSTLY = 0.7
_LONGEST_HOST = 500  # Characters. A longer turn is often pasted text.
_PROMPTED = 0.5


class _Spot(NamedTuple):
    """The place of a real turn."""

    session: int
    turn: int


class Planter:
    """Plants in one history after another. The same seed and histories give the same result."""

    def __init__(self, seed: int) -> None:
        self._seed, self._used = seed, UsedValues(set)

    def plant(
        self, history: Case, count: int, language: str = "en"
    ) -> tuple[list[Session], list[DraftQuestion]]:
        """Return the history with `count` facts planted in it, and a question on each.

        No real text is lost.
        """
        weaver = _Weaver(history, wording(language), Draws(f"{self._seed}:{history.id}"))
        if not weaver.spots:
            return history.sessions, []
        known = Vocabulary(turn["text"] for session in history.sessions for turn in session["turns"])
        teller = Storyteller(wording(language), weaver.draws, known, self._used, count)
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
    def __init__(self, history: Case, words: Wording, draws: Draws) -> None:
        self._history, self._wording, self.draws = history, words, draws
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
        self._added: defaultdict[_Spot, list[Turn]] = defaultdict(list)  # Before the real turn.
        self._reworded: dict[_Spot, Turn] = {}

    def weave(self, question_id: str, teller: Storyteller, category: str, depth: float) -> DraftQuestion:
        anchor = self.spots[int(depth * len(self.spots))]
        speaker = self._turn(anchor)["speaker"]
        story = teller.tell(category, speaker if self._named else None)
        spots = [anchor]
        while len(spots) < len(story.statements):
            spots.append(self._another_spot(speaker, spots))
        answer, said = story.answer, defaultdict(list)
        for (text, part, on_topic), spot in zip(story.statements, sorted(spots), strict=True):
            if not answer:
                when, answer = self._when(self._history.sessions[spot.session]["date"])
                text = text.replace("{when}", when)
            # Turns of their own keep the order of two statements that share a spot.
            if spots.count(spot) == 1 and self._is_free(spot, _LONGEST_HOST):
                said[part].append(self._say_in_passing(spot, text, story.matter if on_topic else None))
            else:
                said[part].append(self._say_apart(spot, text))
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
                    for each in (
                        *self._added.get(_Spot(number, at), ()),
                        self._reworded.get(_Spot(number, at), turn),
                    )
                ],
            )
            for number, session in enumerate(self._history.sessions)
        ]

    def _another_spot(self, speaker: str, taken: list[_Spot]) -> _Spot:
        """Choose another turn of the speaker, in another session if a few draws find one."""
        sessions = {spot.session for spot in taken}
        drawn = [self.draws.pick(self._spots_of[speaker]) for _ in range(8)]
        return min(drawn, key=lambda spot: (spot.session in sessions, spot in taken))

    def _when(self, session_date: str | None) -> tuple[str, str]:
        """Choose an event's day. Return how the speaker refers to it, and the date written out."""
        today = date.fromisoformat(session_date[:10]) if session_date else _UNDATED_END
        relative = bool(session_date) and self.draws.fraction() < 0.5
        words = self._wording
        days = list(map(int, words["days_ago"])) if relative else range(2, 60 if session_date else 700)
        ago = self.draws.pick(days)
        day = max(today, date.min + timedelta(ago)) - timedelta(ago)
        written = words["date"].format(day=day.day, month=words["months"][day.month - 1], year=day.year)
        return words["days_ago"][str(ago)] if relative else words["on_date"].format(date=written), written

    def _sentence(self, openers: str, statement: str) -> str:
        return f"{self.draws.pick(self._wording[openers])}{statement}{self._wording['stop']}"

    def _say_apart(self, spot: _Spot, statement: str) -> Evidence:
        """Plant a statement in a new turn before the real one, with a reply if there is a listener."""
        session, real, pick = self._history.sessions[spot.session], self._turn(spot), self.draws.pick
        said = self._add(spot, real, self._styled(real, self._sentence("openers", statement)))
        nearby = session["turns"][max(spot.turn - 1, 0) : spot.turn + 3]
        if listener := next((turn for turn in nearby if turn["speaker"] != real["speaker"]), None):
            self._add(spot, listener, self._styled(listener, pick(self._wording["replies"])))
        return Evidence.of(session, said)

    def _say_in_passing(self, spot: _Spot, statement: str, matter: str | None) -> Evidence:
        """Plant a statement at the end of the real turn, with the listener asking before or remarking after.

        A fact alone in a turn, on a topic that nobody takes up, is far easier for embeddings than a real one.
        """
        session, real, pick = self._history.sessions[spot.session], self._turn(spot), self.draws.pick
        openers = "openers"
        before, after = (spot._replace(turn=spot.turn + step) for step in (-1, 1))
        if matter and self.draws.fraction() < _PROMPTED and self._is_free_listener(before, real):
            self._reword(before, pick(self._wording["prompts"]).format(matter=matter))
            openers = "prompted_openers"
        elif matter and self._is_free_listener(after, real):
            self._reword(after, pick(self._wording["echoes"]).format(matter=matter), at_start=True)
        return Evidence.of(session, self._reword(spot, self._sentence(openers, statement)))

    def _is_free(self, spot: _Spot, longest: float = math.inf) -> bool:
        text = self._turn(spot)["text"]
        return spot not in self._reworded and len(text) <= longest and "```" not in text

    def _is_free_listener(self, spot: _Spot, speaker: Turn) -> bool:
        exists = 0 <= spot.turn < len(self._history.sessions[spot.session]["turns"])
        return exists and self._is_free(spot) and self._turn(spot)["speaker"] != speaker["speaker"]

    def _reword(self, spot: _Spot, sentence: str, *, at_start: bool = False) -> Turn:
        turn = self._turn(spot)
        real, added = turn["text"], self._styled(turn, sentence)
        stop = self._wording["stop"] if real[-1:].isalnum() else ""
        parts = (added, real) if at_start else (real + stop, added)
        self._reworded[spot] = turn | {"text": self._wording["space"].join(parts)}
        return self._reworded[spot]

    def _styled(self, like: Turn, sentence: str) -> str:
        return sentence.lower() if like["speaker"] in self._in_lower_case else sentence

    def _add(self, spot: _Spot, like: Turn, text: str) -> Turn:
        turn_id = f"{self._turn(spot)['id']}-planted-{len(self._added[spot]) + 1}"
        self._added[spot].append(Turn(id=turn_id, speaker=like["speaker"], role=like["role"], text=text))
        return self._added[spot][-1]

    def _turn(self, spot: _Spot) -> Turn:
        return self._history.sessions[spot.session]["turns"][spot.turn]
