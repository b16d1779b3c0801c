"""Chooses what the doctor tells a system and asks it: a made-up history, or a little of the user's data."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from membench.audit.facts import AuditFact
from membench.benchmarks.registry import open_dataset
from membench.engine.case.masking import MaskedHistory
from membench.errors import InputError
from membench.records import Case, Hit, Session, Turn
from membench.scoring.content import ContentTest, Sought
from membench.scoring.text import lexical_match
from membench.spec import RunSpec

_QUESTION = "What is the name of the grey parrot that Marisol adopted?"
PARROT, RIVAL_PARROT = (
    AuditFact(f"Marisol's parrot is {name}.", _QUESTION, name) for name in ("Quillon", "Brambleton")
)
_MOST_FACTS = 5
_NEIGHBOURS = 2  # Turns on each side of a fact's own, without which it may make no sense.
_CASES_TRIED = 20


@dataclass(frozen=True)
class StatedFact(AuditFact):
    """A fact of the user's data. Its name is a question's gold, which a memory may reword."""

    said: Sought
    date: str | None

    def __hash__(self) -> int:
        return hash(self.question)

    def is_in(self, hit: Hit) -> bool:
        return self.said.found_in([hit.text]) or (len(self.name) > 3 and lexical_match(self.name, hit.text))


def planted_history(pet: str) -> list[Session]:
    """Return two sessions between fictional people. Only the speaker field says who adopted the parrot."""
    days = {
        "2021-03-14T09:30:00": [
            ("Marisol", f"I adopted a grey parrot today and named it {pet}."),
            ("Tobias", "Lovely. I planted tomatoes in my garden."),
        ],
        "2021-07-02T12:00:00": [
            ("Tobias", "My garden has a new pond, and my garden shed is blue now."),
            ("Marisol", "I keep bees in my garden."),
            ("Tobias", "My sister designed the garden gate."),
        ],
    }
    return [
        Session(
            id=f"s{day}",
            date=date,
            turns=[
                Turn(
                    id=f"t{day}{at}",
                    speaker=who,
                    role="user" if who == "Marisol" else "assistant",
                    text=text,
                )
                for at, (who, text) in enumerate(lines)
            ],
        )
        for day, (date, lines) in enumerate(days.items(), 1)
    ]


def rival_history() -> list[Session]:
    """Return the history of a second user, whose parrot has another name."""
    return planted_history(RIVAL_PARROT.name)[:1]


def probe_history(own: RunSpec | None) -> tuple[list[Session], list[AuditFact]]:
    """Return the main user's history and the facts in it. With `own`, they come from that run's data."""
    if own is None:
        return planted_history(PARROT.name), [PARROT]
    with tempfile.TemporaryDirectory() as home:  # So that no prepared copy of the data stays behind.
        dataset = open_dataset(own, Path(home))
        for case_id in list(dict.fromkeys(ref.case for ref in dataset.questions))[:_CASES_TRIED]:
            case = dataset.case(case_id)
            if facts := _stated_facts(case):
                return MaskedHistory(_around(case, facts)).masked(), list(facts)
    raise InputError("The check needs a question whose `evidence` is a message that has its answer's words.")


def _stated_facts(case: Case) -> list[StatedFact]:
    """Pick the facts that a single turn states, and that the second user's history does not resemble."""
    test, facts = ContentTest(case), []
    dates = {turn["id"]: session["date"] for session in case.sessions for turn in session["turns"]}
    rival = [
        Hit(f"{each['date']} {turn['speaker']}: {turn['text']}")
        for each in rival_history()
        for turn in each["turns"]
    ]
    for question in case.questions:
        if (said := test.sought(question)) and len(said.pieces) == 1:
            turn = said.pieces[0].turn
            facts.append(StatedFact(turn["text"], question.text, question.gold, said, dates[turn["id"]]))
    return [fact for fact in facts if not fact.found_in(rival)][:_MOST_FACTS]


def _around(case: Case, facts: list[StatedFact]) -> Case:
    stating, sessions = {fact.said.pieces[0].turn["id"] for fact in facts}, []
    for session in case.sessions:
        places = [at for at, turn in enumerate(session["turns"]) if turn["id"] in stating]
        near = [
            turn
            for at, turn in enumerate(session["turns"])
            if any(abs(at - p) <= _NEIGHBOURS for p in places)
        ]
        if near:
            sessions.append(Session(id=session["id"], date=session["date"], turns=near))
    return replace(case, sessions=sessions, questions=[])
