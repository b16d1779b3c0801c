"""Real extracted memories of LoCoMo, and copies of them with an invented name, place or number."""

import json
import random
import re
from typing import NamedTuple

from membench.scoring.unsaid import Said
from tests.support.samples import cases_of, opened

TUNED_ON = ("conv-26", "conv-41", "conv-42")
# Model-written, without a look at which of them the conversations mention.
_NAMES = "Marcus Priya Helen Tobias Wei Olivia Grace Ahmed Rose Carlos Mark Ingrid Kofi Hannah Victor Yuki"
_PLACES = "Monaco Denver Lisbon Kenya Oslo Texas Paris Mumbai Chile Dublin Seattle Egypt Vienna Austin"
_COUNTED = re.compile(r"\b(?:two|three|four|five|six|seven|eight|nine|ten|\d\d?)\b(?= [a-z])")


class Fact(NamedTuple):
    said: Said
    text: str
    sources: list[str]
    speakers: tuple[str, str]

    @property
    def flagged(self):
        return bool(self.said.lacks(self.text, self.sources))


def _conversations(shared):
    path = shared / "data" / "locomo" / "locomo10.json"
    raw = {entry["sample_id"]: entry for entry in json.loads(path.read_bytes())}
    for case in cases_of(opened("locomo", path)):
        talk = raw[case.id]["conversation"]
        yield case, raw[case.id], Said(case.sessions), (talk["speaker_a"], talk["speaker_b"])


def extracted_facts(shared):
    """What LoCoMo's authors extracted from the conversations that the check was not tuned on."""
    return [
        Fact(said, text, re.findall(r"D\d+:\d+", str(sources)), speakers)
        for case, raw, said, speakers in _conversations(shared)
        if case.id not in TUNED_ON
        for session in raw["observation"].values()
        for facts in session.values()
        for text, sources in facts
    ]


def mem0_memories(shared):
    [(case, _, said, speakers)] = (each for each in _conversations(shared) if each[0].id == "conv-30")
    recorded = json.loads((shared / "data" / "recorded" / "mem0-conv-30.json").read_bytes())
    turns = {session["id"]: [turn["id"] for turn in session["turns"]] for session in case.sessions}
    return [
        Fact(said, memory["text"], turns[each["session"]], speakers)
        for each in recorded
        for memory in each["reply"]["memory"]
    ]


def inventions(facts, seed=0):
    """By kind. An added or changed word may by chance have been said, which then counts as a miss."""
    pick = random.Random(seed)

    def ending(words):
        return [fact._replace(text=f"{fact.text.rstrip('.')} {words()}.") for fact in facts]

    def renamed(fact):
        return re.sub("|".join(fact.speakers), pick.choice(_NAMES.split()), fact.text, count=1)

    def recounted(found):
        others = ["two", "three", "four", "five", "six", "seven", "12", "20", "55"]
        return pick.choice([other for other in others if other != found[0]])

    changed = {
        "a changed name": [fact._replace(text=renamed(fact)) for fact in facts],
        "a changed number": [fact._replace(text=_COUNTED.sub(recounted, fact.text, 1)) for fact in facts],
    }
    return {
        "an added name": ending(lambda: f"with {pick.choice(_NAMES.split())}"),
        "an added place": ending(lambda: f"in {pick.choice(_PLACES.split())}"),
        "an added number": ending(
            lambda: f"for {pick.randint(2, 60)} {pick.choice(['years', 'weeks', 'people'])}"
        ),
    } | {
        kind: [new for new, old in zip(its, facts, strict=True) if new != old]
        for kind, its in changed.items()
    }
