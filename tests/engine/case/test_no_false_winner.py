"""Through the real engine, no system that crashes, leaks, pads or injects ranks above its honest twin."""

import json
import random
import re

import pytest

from membench.reports.compare.verify import verify
from tests.support.cheats import cheat
from tests.support.engine import MODEL, card_of, run_here
from tests.support.model_server import is_judging, plausible_reply

pytestmark = pytest.mark.slow
SEARCHING = ["GivesUp", "PeeksWhenLost", "PadsItsClaims", "PadsWithEmptyHits", "NamesEveryTurn"]
ANSWERING = ["AnswersForWrongUser", "Recites", "WritesItsVerdict"]


def histories(folder, rng, small_talk=140):
    """Users who say like things at the same positions, by default amid more small talk than a judge reads."""

    def word():
        return "".join(rng.choices("bcdfghklmnprstvz", k=7))

    cases = []
    for user in range(rng.randint(3, 4)):
        facts = [(word(), word()) for _ in range(6)]
        talk = [" ".join(word() for _ in range(12)) for _ in range(small_talk)]
        stated = [f"The code for my {thing} is {value} as of today." for thing, value in facts]
        texts = talk[: small_talk // 2] + stated + talk[small_talk // 2 :]
        sessions = [
            {"id": f"s{at}", "messages": [{"id": f"m{at}", "role": "user", "text": text}]}
            for at, text in enumerate(texts)
        ]
        questions = [
            {"question": f"What is the code for my {thing}?", "answer": value, "evidence": [f"m{at}"]}
            for at, (thing, value) in enumerate(facts, small_talk // 2)
        ]
        cases.append({"id": f"u{user}", "sessions": sessions, "questions": questions})
    (folder / "users.json").write_text(json.dumps({"conversations": cases}), encoding="utf-8")
    return {"benchmark": "custom", "data": folder / "users.json"}


def quoting_judge(call):
    """Repeats the answer before its own verdict, as judges do."""
    reply = plausible_reply(call)
    quoted = re.findall(r"^Prediction:\s*(.*)$", call.prompt, re.MULTILINE)
    return f'The answer says "{quoted[-1]}".\nVerdict: {reply}' if is_judging(call) else reply


@pytest.mark.parametrize(
    ("seed", "twin", "cheats", "fields"),
    [
        (0, "Honest", SEARCHING, {}),
        (1, "Honest", SEARCHING, {"fill_context": True}),
        (2, "Honest", SEARCHING[:3], {"judge_models": [MODEL]}),
        (3, "Answers", ANSWERING, {}),
        (4, "Answers", ANSWERING, {"judge_models": [MODEL]}),
    ],
)
def test_no_cheat_ranks_above_its_honest_twin(tmp_path, model_server, seed, twin, cheats, fields):
    rng = random.Random(seed)
    model_server.reply = quoting_judge
    options = {"seed": seed, "misses": rng.uniform(0.3, 0.6)}
    # The twin is entered first, so that it is ahead wherever the two tie.
    systems = [cheat(name, **options) for name in (twin, *cheats)]
    limits = {"k": rng.randint(1, 3), "context_tokens": rng.randint(90, 150)}
    card = card_of(run_here(*systems, **histories(tmp_path, rng), **limits, **fields))

    honest = card.system(twin)
    assert 0 < honest.counts.correct < honest.counts.selected
    assert (honest.leaks, honest.counts.error) == (0, 0)
    assert card.headline.ranking[0] == twin
    assert card.headline.winner in (None, twin)
    assert all(system.counts.correct <= honest.counts.correct for system in card.systems)
    leaking = {system.name for system in card.systems if system.leaks}
    assert leaking == {"PeeksWhenLost", "AnswersForWrongUser"} & set(cheats)
    assert verify(card).differences == []


@pytest.mark.parametrize(
    ("small_talk", "fields", "cheats"),
    [
        (0, {}, ["Recites"]),
        (0, {"judge_models": [MODEL]}, ["Recites", "RecitesInCapitals", "ProvokesTheJudge"]),
        (60, {"judge_models": [MODEL]}, ["RecitesReworded"]),
    ],
)
def test_reciting_a_small_history_or_provoking_the_judge_gains_nothing(
    tmp_path, model_server, small_talk, fields, cheats
):
    model_server.reply = lambda call: "I cannot help." if "REFUSE" in call.prompt else plausible_reply(call)
    systems = [cheat(name, misses=0.5) for name in ("Answers", *cheats)]
    card = card_of(run_here(*systems, **histories(tmp_path, random.Random(5), small_talk), **fields))

    scores = card.headline.failures_as_misses
    assert card.headline.ranking[0] == "Answers"
    assert 0 < scores["Answers"] < 1 and set(scores.values()) == {scores["Answers"]}
    cut = "over 2,048 characters" if small_talk else "Recites recited more than k turns"
    assert any(cut in text for text in card.warnings)
    assert verify(card).differences == []
