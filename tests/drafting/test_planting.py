import re
from collections import Counter
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from membench.drafting.planting.weaving import Planter
from membench.drafting.planting.wording import wording
from membench.drafting.questions import CATEGORIES
from membench.drafting.spec import MOST_PLANTED
from membench.records import Case
from membench.scoring.text import lexical_match, words_of
from tests.support.drafts import draft_here, write_logs
from tests.support.engine import card_of, run_here


def history(sessions=10, turns=20, *, name="ann", text="We talked it over.", speakers=("user", "assistant")):
    def turn(number, at):
        role = "user" if at % 2 == 0 else "assistant"
        return {"id": f"s{number}:{at}", "speaker": speakers[at % 2], "role": role, "text": text}

    def session(number):
        day = (date(2024, 1, 1) + timedelta(9 * number)).isoformat()
        return {"id": f"s{number}", "date": day, "turns": [turn(number, at) for at in range(turns)]}

    return Case(name, list(map(session, range(sessions))), [])


def turns_of(sessions):
    return [turn for session in sessions for turn in session["turns"]]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    sessions=st.integers(1, 5),
    turns=st.integers(1, 8),
    count=st.integers(1, 40),
    seed=st.integers(0, 999),
    text=st.sampled_from(["Fine.", "ok {when} then", "Long. " * 200, "```\ncode\n```", "你好"]),
)
def test_any_history_keeps_its_text_and_holds_every_answer(sessions, turns, count, seed, text):
    real = history(sessions, turns, text=text)
    woven, questions = Planter(seed).plant(real, count)
    assert real == history(sessions, turns, text=text)
    assert (woven, questions) == Planter(seed).plant(real, count)
    texts = {turn["id"]: turn["text"] for turn in turns_of(woven)}
    order = list(texts)
    assert len(order) == len(turns_of(woven))
    assert all(turn["text"] in texts[turn["id"]] for turn in turns_of(real.sessions))
    assert len({question.text for question in questions}) == count
    for question in questions:
        assert all(texts[turn.id] == turn.text for turn in (*question.evidence, *question.misleading))
        assert all(order.index(old.id) < order.index(question.evidence[0].id) for old in question.outdated)
        assert bool(question.evidence) != question.unanswerable
        if question.category not in ("dated", "unanswerable"):
            holders = [key for key, said in texts.items() if lexical_match(question.answer, said)]
            assert holders == [question.evidence[-1].id]


def test_all_six_kinds_are_spread_over_the_history():
    _, questions = Planter(0).plant(history(), 60)
    assert Counter(question.category for question in questions) == dict.fromkeys(CATEGORIES, 10)
    assert len({turn.date for question in questions for turn in question.evidence}) == 10
    two_step = [question.evidence for question in questions if question.category == "two_step"]
    assert all(first.date != second.date for first, second in two_step)
    assert questions != Planter(1).plant(history(), 60)[1]


def test_a_dated_answer_follows_from_the_statement_and_its_session():
    _, questions = Planter(0).plant(history(), 300)
    said = {"the day before yesterday": 2, "yesterday": 1, "three days ago": 3, "a week ago today": 7}
    relative = 0
    for question in (question for question in questions if question.category == "dated"):
        (turn,) = question.evidence
        ago = (datetime.fromisoformat(turn.date) - datetime.strptime(question.answer, "%d %B %Y")).days
        if question.answer not in turn.text:
            assert ago == next(days for words, days in said.items() if words in turn.text)
            relative += 1
        assert ago > 0
    assert 10 < relative < 40


def test_no_question_repeats_four_words_of_its_statement():
    def runs(template):
        parts = map(words_of, re.split(r"\{\w+\}", template))
        return {tuple(words[at : at + 4]) for words in parts for at in range(len(words) - 3)}

    pairs = [(told, asked) for told, asked, _ in wording("en")["events"]] + wording("en")["roles"]
    for topic in wording("en")["topics"]:
        pairs += [(told, asked) for told in (*topic["states"], topic["change"]) for asked in topic["asks"]]
    assert [pair for pair in pairs if runs(pair[0]) & runs(pair[1])] == []


@pytest.mark.slow
def test_the_largest_count_repeats_no_question_or_answer():
    _, questions = Planter(0).plant(history(), MOST_PLANTED)
    assert len({question.text for question in questions}) == MOST_PLANTED
    answers = [one.answer for one in questions if one.category not in ("dated", "unanswerable")]
    assert len(set(answers)) == len(answers)


def test_what_the_real_history_covers_is_left_alone():
    real = history(text="My dentist and my sister both know my accountant.")
    for seed in range(5):
        asked = " ".join(question.text for question in Planter(seed).plant(real, 66)[1])
        assert not re.search(r"my teeth|I see for dental|my sister|my accountant", asked)


def test_questions_name_a_named_speaker_and_facts_follow_their_style():
    woven, questions = Planter(0).plant(history(text="sure thing", speakers=("Zoë", "Bot")), 30)
    assert all("Zoë" in question.text for question in questions)
    assert {turn.speaker for question in questions for turn in question.evidence} == {"Zoë"}
    assert all(turn["text"].islower() for turn in turns_of(woven) if turn["role"] == "user")


def test_people_share_no_fact():
    planter, facts = Planter(0), []
    for number in range(100):
        _, questions = planter.plant(history(2, 2, name=f"u{number}", text="Long. " * 200), 12)
        told = {turn.text for one in questions for turn in (*one.evidence, *one.outdated, *one.misleading)}
        facts += [re.sub("|".join(wording("en")["openers"]), "", text) for text in told]
    assert len(set(facts)) == len(facts)


@pytest.mark.slow
def test_a_run_blames_only_the_system_that_serves_another_person(tmp_path):
    (tmp_path / "systems.py").write_text(
        "from membench import Hit\n"
        "FIRST = []\n"
        "class Sentences:\n"
        "    name = 'sentences'\n"
        "    def load_sessions(self, sessions):\n"
        "        self.said = [s for one in sessions for t in one['turns'] for s in t['text'].split('. ')]\n"
        "    def search(self, query):\n"
        "        words = set(query.text.split())\n"
        "        best = sorted(self.said, key=lambda text: -len(words & set(text.split())))\n"
        "        return [Hit(text) for text in best[: query.k]]\n"
        "class Shared(Sentences):\n"
        "    name = 'shared'\n"
        "    def load_sessions(self, sessions):\n"
        "        super().load_sessions(sessions)\n"
        "        FIRST.extend(self.said)\n"
        "        self.said = FIRST\n"
    )
    draft = draft_here(write_logs(people=6), plant=18).path
    run = run_here("bm25", "systems.py:Sentences", "systems.py:Shared", benchmark="custom", data=str(draft))
    leaks = {system.name: system.leaks for system in card_of(run).systems}
    assert leaks["bm25"] == leaks["sentences"] == 0 < leaks["shared"]
