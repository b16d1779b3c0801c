"""Generates seeded histories in which a user's facts change, change back or are retracted."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from membench.benchmarks.bundled import bundled
from membench.benchmarks.draws import Draws
from membench.records import Case, Question, Session, Turn

CATEGORIES = ("changed", "changed_back", "retracted", "unchanged")
WEEKS = 16
_FIRST_MONDAY = datetime(2024, 1, 8)
_SMALL_TALK_PER_WEEK = 2


@dataclass
class _Statement:
    week: int
    text: str
    value: str | None = None  # The value that it gives the user's fact.
    turn_id: str = ""


def generate(seed: int, cases: int) -> Iterator[Case]:
    """Yield the cases. Each has a seed of its own, so asking for more keeps the earlier ones."""
    wording = json.loads(bundled("staleness_wording.json").read_text(encoding="utf-8"))
    for number in range(1, cases + 1):
        yield _case(f"user-{number}", Draws(f"{seed}:{number}"), wording)


def _case(case_id: str, draws: Draws, wording: dict[str, Any]) -> Case:
    facts = []
    remarks = [
        _Statement(week, _distractor(draws.pick(wording["small_talk"]), draws, wording))
        for week in list(range(WEEKS)) * _SMALL_TALK_PER_WEEK
    ]
    for index, topic in enumerate(draws.shuffled(list(wording["topics"].values()))):
        category = CATEGORIES[index % len(CATEGORIES)]
        values = draws.shuffled(topic["values"])
        story = _timeline(category, topic, values[:3], draws)
        facts.append((category, topic, story))
        remarks += story
        # Other people never share one of the user's values, so a value found in a hit is the user's.
        remarks += [
            _Statement(draws.pick(range(WEEKS)), _distractor(template, draws, wording, other))
            for template, other in zip(topic["distractors"], values[3:], strict=False)
        ]
    sessions = [_session(week, remarks, draws, wording) for week in range(WEEKS)]
    questions = [
        _question(f"{case_id}#{index}", category, topic, story, sessions, draws)
        for index, (category, topic, story) in enumerate(facts)
    ]
    return Case(case_id, sessions, questions)


def _timeline(category: str, topic: dict[str, Any], values: list[str], draws: Draws) -> list[_Statement]:
    first, second, third = values
    changes: list[tuple[str, str | None]] = [("change", second), ("change", third)]
    endings: dict[str, list[tuple[str, str | None]]] = {
        "changed": changes[: draws.pick([1, 2])],
        "changed_back": [changes[0], ("back", first)],
        "retracted": [("retract", None)],
        "unchanged": [],
    }
    steps = [("first", first), *endings[category]]
    weeks = sorted(draws.shuffled(range(WEEKS))[: len(steps)])
    previous = [None, *(value for _, value in steps)]
    return [
        _Statement(week, draws.pick(topic[kind]).format(new=new, old=old), new)
        for week, (kind, new), old in zip(weeks, steps, previous, strict=False)
    ]


def _distractor(template: str, draws: Draws, wording: dict[str, Any], other: str = "") -> str:
    person, thing, day = (draws.pick(wording[kind]) for kind in ("people", "things", "days"))
    return template.format(person=person, thing=thing, day=day, other=other)


def _session(week: int, remarks: list[_Statement], draws: Draws, wording: dict[str, Any]) -> Session:
    turns: list[Turn] = []

    def say(role: str, text: str) -> str:
        turns.append(Turn(id=f"W{week + 1}:{len(turns) + 1}", speaker=role.title(), role=role, text=text))
        return turns[-1]["id"]

    for remark in draws.shuffled([remark for remark in remarks if remark.week == week]):
        remark.turn_id = say("user", draws.pick(wording["openers"]) + remark.text)
        say("assistant", draws.pick(wording["replies"]))
    date = _FIRST_MONDAY + timedelta(weeks=week, days=draws.pick(range(7)), hours=draws.pick(range(8, 22)))
    return Session(id=f"week_{week + 1}", date=date.isoformat(), turns=turns)


def _question(
    question_id: str,
    category: str,
    topic: dict[str, Any],
    story: list[_Statement],
    sessions: list[Session],
    draws: Draws,
) -> Question:
    *earlier, last = story
    # When a value comes back, its first statement is not outdated; nor does it show that the value holds now.
    outdated = [remark for remark in earlier if remark.value != last.value]
    return Question(
        id=question_id,
        text=draws.pick(topic["questions"]),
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
