"""How often Found accepts reworded evidence, and unrelated text: python -m tests.perf.bench_found

`docs/method.md` quotes it. It needs LoCoMo below MEMBENCH_TEST_DATA.
"""

import json
import os
import random
import re
import tempfile
from collections import Counter

from membench.scoring.content import ContentTest
from tests.conftest import SHARED
from tests.support.samples import cases_of, opened

LOCOMO = SHARED / "data/locomo/locomo10.json"
TUNED_ON = ("conv-26", "conv-30", "conv-41", "conv-42")


def extracted_facts(entry):
    """The facts that LoCoMo's authors extracted from one conversation, each with the turns that it cites."""
    return [
        (text, set(re.findall(r"D\d+:\d+", str(sources))))
        for session in entry["observation"].values()
        for facts in session.values()
        for text, sources in facts
    ]


def count(case, facts):
    test, draw, counts = ContentTest(case), random.Random(0), Counter()
    turns = [turn for session in case.sessions for turn in session["turns"]]
    for question in case.questions:
        if not (sought := test.sought(question)):
            continue
        reworded = [text for text, sources in facts if sources & set(question.evidence)]
        unrelated = draw.sample([turn["text"] for turn in turns if turn["id"] not in question.evidence], 50)
        words = {word for text in reworded for word in test.passages[text].distinct}
        counts.update(
            questions=1,
            extracted=bool(reworded),
            with_the_words=all(piece.is_among(frozenset(words)) for piece in sought.pieces),
            reworded=sought.found_in(reworded),
            unrelated=sought.found_in(unrelated),
        )
    return counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["MEMBENCH_HOME"] = home
        facts = {entry["sample_id"]: extracted_facts(entry) for entry in json.loads(LOCOMO.read_bytes())}
        held_out = [case for case in cases_of(opened("locomo", LOCOMO)) if case.id not in TUNED_ON]
        total = sum((count(case, facts[case.id]) for case in held_out), Counter())
    print(f"Facts were extracted from the evidence of {total['extracted']} questions.")
    print(f"They have the answer's words for {total['with_the_words']}, and pass for {total['reworded']}.")
    print(f"Fifty other turns, drawn at random, pass for {total['unrelated']} of {total['questions']}.")
