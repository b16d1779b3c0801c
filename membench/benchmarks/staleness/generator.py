"""Seeded histories in which a user's facts change, change back or are retracted."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar

from membench.benchmarks.bundled import bundled
from membench.records import Case, Question, Session, Turn

CATEGORIES = ("changed", "changed_back", "retracted", "unchanged")
WEEKS = 16
_FIRST_MONDAY = datetime(2024, 1, 8)
_SMALL_TALK_PER_WEEK = 2

T = TypeVar("T")


class _Dice:
    """Built on `random()` alone, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: str) -> None:
        self._next = random.Random(seed).random

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self._next() * len(items))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self._next())


@dataclass
class _Remark:
    week: int
    text: str
    value: str | None = None  # The value that it gives the user's fact.
    turn_id: str = ""


def generate(seed: int, cases: int) -> Iterator[Case]:
    """Each case has a seed of its own, so asking for more cases keeps the earlier ones."""
    wording = json.loads(bundled("staleness_wording.json").read_text(encoding="utf-8"))
    for number in range(1, cases + 1):
        yield _case(f"user-{number}", _Dice(f"{seed}:{number}"), wording)


def _case(case_id: str, dice: _Dice, wording: dict[str, Any]) -> Case:
    facts = []
    remarks = [
        _Remark(week, _aside(dice.pick(wording["small_talk"]), dice, wording))
        for week in list(range(WEEKS)) * _SMALL_TALK_PER_WEEK
    ]
    for index, topic in enumerate(dice.shuffled(list(wording["topics"].values()))):
        category = CATEGORIES[index % len(CATEGORIES)]
        values = dice.shuffled(topic["values"])
        story = _story(category, topic, values[:3], dice)
        facts.append((category, topic, story))
        remarks += story
        # Other people never share one of the user's values, so a value found in a hit is the user's.
        remarks += [
            _Remark(dice.pick(range(WEEKS)), _aside(template, dice, wording, other))
            for template, other in zip(topic["distractors"], values[3:], strict=False)
        ]
    sessions = [_session(week, remarks, dice, wording) for week in range(WEEKS)]
    questions = [
        _question(f"{case_id}#{index}", category, topic, story, sessions, dice)
        for index, (category, topic, story) in enumerate(facts)
    ]
    return Case(case_id, sessions, questions)


def _story(category: str, topic: dict[str, Any], values: list[str], dice: _Dice) -> list[_Remark]:
    first, second, third = values
    changes: list[tuple[str, str | None]] = [("change", second), ("change", third)]
    endings: dict[str, list[tuple[str, str | None]]] = {
        "changed": changes[: dice.pick([1, 2])],
        "changed_back": [changes[0], ("back", first)],
        "retracted": [("retract", None)],
        "unchanged": [],
    }
    steps = [("first", first), *endings[category]]
    weeks = sorted(dice.shuffled(range(WEEKS))[: len(steps)])
    previous = [None, *(value for _, value in steps)]
    return [
        _Remark(week, dice.pick(topic[kind]).format(new=new, old=old), new)
        for week, (kind, new), old in zip(weeks, steps, previous, strict=False)
    ]


def _aside(template: str, dice: _Dice, wording: dict[str, Any], other: str = "") -> str:
    person, thing, day = (dice.pick(wording[kind]) for kind in ("people", "things", "days"))
    return template.format(person=person, thing=thing, day=day, other=other)


def _session(week: int, remarks: list[_Remark], dice: _Dice, wording: dict[str, Any]) -> Session:
    turns: list[Turn] = []

    def say(role: str, text: str) -> str:
        turns.append(Turn(id=f"W{week + 1}:{len(turns) + 1}", speaker=role.title(), role=role, text=text))
        return turns[-1]["id"]

    for remark in dice.shuffled([remark for remark in remarks if remark.week == week]):
        remark.turn_id = say("user", dice.pick(wording["openers"]) + remark.text)
        say("assistant", dice.pick(wording["replies"]))
    date = _FIRST_MONDAY + timedelta(weeks=week, days=dice.pick(range(7)), hours=dice.pick(range(8, 22)))
    return Session(id=f"week_{week + 1}", date=date.isoformat(), turns=turns)


def _question(
    question_id: str,
    category: str,
    topic: dict[str, Any],
    story: list[_Remark],
    sessions: list[Session],
    dice: _Dice,
) -> Question:
    *earlier, last = story
    # When a value comes back, its first statement is not outdated; nor does it show that the value holds now.
    outdated = [remark for remark in earlier if remark.value != last.value]
    return Question(
        id=question_id,
        text=dice.pick(topic["questions"]),
        category=category,
        gold=last.value or topic["retracted_answer"].format(old=story[0].value),
        evidence=(last.turn_id,),
        outdated=tuple(remark.turn_id for remark in outdated),
        asked_at=(_FIRST_MONDAY + timedelta(weeks=WEEKS, hours=12)).isoformat(),
        details={
            "current_value": last.value,
            "current_since": sessions[last.week]["date"],
            "outdated_values": [remark.value for remark in outdated],
            "earlier_statements": [remark.text for remark in earlier],
        },
    )
