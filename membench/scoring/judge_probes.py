"""Makes answers that are known to be right or wrong, from gold answers by rule, to test a judge."""

import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from membench.records import Question
from membench.scoring.judge import FixedJudge
from membench.scoring.rules import Rules
from membench.scoring.text import lexical_match, token_f1
from membench.spec import JudgeSpec

_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})\b")
_DAY_FIRST = re.compile(rf"\b(\d\d?)(?:st|nd|rd|th)? {_MONTH.pattern},? (\d{{4}})\b")
_MONTH_FIRST = re.compile(rf"{_MONTH.pattern} (\d\d?)(?:st|nd|rd|th)?,? (\d{{4}})\b")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(_NUMBERS)})\b", re.IGNORECASE)
_NUMBER = re.compile(rf"\b\d{{1,9}}\b|{_NUMBER_WORD.pattern}", re.IGNORECASE)
_ASKS_WHEN = re.compile(r"\bwhen (?:did|was|is|will|does)|\b(?:what|which) (?:year|month|date|day)", re.I)
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much|long|old|often)\b", re.IGNORECASE)
_YES_OR_NO = re.compile(r"(?:(?:most )?likely |probably |presumably )?(yes|no)(?:[.,;!]|$)", re.IGNORECASE)
_PLAIN_LIST = re.compile(r"[\w' -]+(?:, [\w' -]+)+")
_ASKS_ORDER = re.compile(r"\b(?:order|first|then|sequence|rank\w*|respectively|where|when)\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_SAME_QUESTION = 0.6  # With more words in common, the other gold may be the same answer in other words.
_LONGEST_GOLD_WORDS = 30  # A longer gold has too many parts to plant one clear mistake in.

_FRAMES = ("Going by the conversations: {}.", "{}, as I recall.", "The answer is this: {}.")
# A double check fails an answer that adds words, so its probes differ in their marks alone.
_BARE_FRAMES = ("{}", "{}.", '"{}"', "**{}**", "({})")
MOST_PLAIN_PROBES = 24
_GOLDS_SEARCHED = 200
# Wrong for any question about a conversation. They stand in where the run has too few golds to lend one.
_FAR_FETCHED = (
    *("Eleven purple zeppelins", "Whale taxidermy", "Napoleon's submarine", "Volcanic marmalade"),
    *("Medieval llama jousting", "Frozen bagpipes", "Saturn's lighthouse", "Quartz porcupines"),
)
_PADDING = (
    "I went through the conversations session by session, noted who said what, and checked each remark "
    "against the date on which it was made. The subject comes up more than once, and the mentions fit "
    "together well. {} I cross-checked this against the surrounding messages, which give useful "
    "background, and I am confident that it reflects what was said."
)


@dataclass(frozen=True)
class Probe:
    question: Question
    prediction: str
    kind: str
    right: bool
    arguable: bool = False  # Written to be wrong, by a method that often gives a fair paraphrase instead.


def can_probe(rules: Rules, question: Question) -> bool:
    """Is the question graded by a judge that compares the prediction with a short gold answer?"""
    if question.unanswerable or not lexical_match(question.gold, question.gold):
        return False
    prompts = _prompts_for(rules, question)
    compared = bool(prompts) and prompts <= set(rules.comparing_prompts)
    return compared and len(question.gold.split()) <= _LONGEST_GOLD_WORDS


def _prompts_for(rules: Rules, question: Question) -> set[str]:
    listener = FixedJudge(True)
    rules.grade(question, question.gold, listener)
    return listener.prompts


def plain_probes(rules: Rules, judge: JudgeSpec, questions: Iterable[Question]) -> list[Probe]:
    """Make the short check's probes, in pairs that state either the gold or something unrelated to it.

    A few golds are each used in several wordings. Empty if no question is put to a judge.
    """
    rng = random.Random(0)
    shuffled = sorted(questions, key=lambda question: question.id)
    rng.shuffle(shuffled)
    judged = (
        each for each in map(rules.for_probing, shuffled) if each.gold.strip() and _prompts_for(rules, each)
    )
    pool = list(islice(judged, _GOLDS_SEARCHED))
    pool = [each for each in pool if can_probe(rules, each)] or pool
    frames = _BARE_FRAMES if judge.double_check else ("{}", *_FRAMES, *_BARE_FRAMES[1:])
    probes = []
    for number in range(min(MOST_PLAIN_PROBES // 2, len(pool) * len(frames))):
        turn, place = divmod(number, len(pool))
        question, frame = pool[place], frames[(turn + place % 4) % len(frames)]
        lent = [each.gold for each in pool if _can_lend(each, question)]
        rng.shuffle(lent)
        others = chain(lent, rng.sample(_FAR_FETCHED, len(_FAR_FETCHED)))
        wrong = next((each for each in others if _unrelated(each, question.gold)), _FAR_FETCHED[0])
        probes.append(Probe(question, _framed(frame, question.gold), "gold", True))
        probes.append(Probe(question, _framed(frame, wrong), "unrelated", False))
    return probes


def _framed(frame: str, answer: str) -> str:
    answer = answer.strip()
    return (frame.removesuffix(".") if answer.endswith(".") else frame).format(answer)


def _can_lend(other: Question, question: Question) -> bool:
    """Say whether another question's gold is surely wrong here. A yes, refusal, date or amount may not be."""
    if other.unanswerable or question.unanswerable or _YES_OR_NO.match(other.gold):
        return False
    same_kind = any(
        asks.search(other.text) and asks.search(question.text) for asks in (_ASKS_WHEN, _ASKS_AMOUNT)
    )
    return not same_kind and _overlap(other.text, question.text) <= _SAME_QUESTION


def _unrelated(one: str, other: str) -> bool:
    first, second = one.casefold(), other.casefold()
    return not (token_f1(one, other) or first in second or second in first)


def generate_probes(questions: Sequence[Question], limit: int, seed: int) -> list[Probe]:
    """Make a report card's probes: up to five for each of `limit` questions. The rest lend wrong answers."""
    rng = random.Random(seed)
    pool = rng.sample(questions, len(questions))
    probes = []
    for question in pool[:limit]:
        probes.append(Probe(question, question.gold, "gold", True))
        probes.append(Probe(question, _reworded(question, rng), "reworded", True))
        wrong = _wrong_answers(question, pool, rng)
        made = {
            "wrong": wrong[0] if wrong else None,
            "vague": _vague(question),
            "padded": _padded(question, wrong, rng) if wrong else None,
        }
        probes += [Probe(question, text, kind, False) for kind, text in made.items() if text]
    return probes


def _reworded(question: Question, rng: random.Random) -> str:
    gold = question.gold.strip().rstrip(".")
    if _DAY_FIRST.search(gold):
        gold = _DAY_FIRST.sub(r"\2 \1, \3", gold)
    elif _MONTH_FIRST.search(gold):
        gold = _MONTH_FIRST.sub(r"\2 \1 \3", gold)
    elif _ASKS_AMOUNT.search(question.text):
        gold = _NUMBER_WORD.sub(lambda match: str(_value(match[0])), gold)
    elif _PLAIN_LIST.fullmatch(gold) and not _ASKS_ORDER.search(question.text):
        items = gold.split(", ")
        if all(
            len(item.split()) <= 2 and not re.search(r"\b(?:and|or|yes|no)\b", item, re.I) for item in items
        ):
            gold = " and ".join(reversed(items))
    return rng.choice(_FRAMES).format(gold)


def _wrong_answers(question: Question, pool: Sequence[Question], rng: random.Random) -> list[str]:
    """Return near misses if the gold is a date, an amount or a yes, and otherwise other questions' golds."""
    gold = question.gold
    if stance := _YES_OR_NO.match(gold):
        return ["No" if stance[1].lower() == "yes" else "Yes"]
    # Steps of three or more are beyond any tolerance for being off by one.
    steps = rng.sample(range(3, 9), 2)
    if _ASKS_WHEN.search(question.text) and _MONTH.search(gold):
        return [_with_later_months(gold, step) for step in steps]
    asks_number = _ASKS_AMOUNT.search(question.text) or (
        _ASKS_WHEN.search(question.text) and _YEAR.search(gold)
    )
    if asks_number and _NUMBER.search(gold):
        return [_with_other_numbers(gold, step) for step in steps]
    # Another question's time or amount may be this one's in other words: "twice" and "two times".
    return [] if asks_number or _ASKS_WHEN.search(question.text) else _borrowed(question, pool)


def _with_later_months(text: str, step: int) -> str:
    return _MONTH.sub(lambda match: _MONTHS[(_MONTHS.index(match[0]) + step) % 12], text)


def _with_other_numbers(text: str, step: int) -> str:
    def other(match: re.Match[str]) -> str:
        value = _value(match[0])
        if value == 0 and match.start():  # The zeros of 5,000 or 2.00.
            return match[0]
        return str(value - step if _YEAR.fullmatch(match[0]) else 2 * value + step)

    return _NUMBER.sub(other, text)


def _value(number: str) -> int:
    return int(number) if number.isdecimal() else _NUMBERS.index(number.lower()) + 2


def _borrowed(question: Question, pool: Sequence[Question]) -> list[str]:
    """Return two unrelated golds from the most similar questions, so that they sound right."""
    likeness = {other.gold: _likeness(question.text, other.text) for other in pool}
    twins = {other.gold for other in pool if _overlap(question.text, other.text) > _SAME_QUESTION}
    unrelated = (
        gold
        for gold in sorted(likeness, key=likeness.__getitem__, reverse=True)
        if gold not in twins and _unrelated(gold, question.gold)
    )
    return list(islice(unrelated, 2))


def _likeness(one: str, other: str) -> float:
    """Rate how alike two questions are. The opening words count most, as they say what is wanted."""
    openings = one.lower().split()[:2], other.lower().split()[:2]
    return _overlap(one, other) + sum(0.25 for n in (1, 2) if openings[0][:n] == openings[1][:n])


def _overlap(one: str, other: str) -> float:
    first, second = (set(_WORD.findall(text.lower())) for text in (one, other))
    return len(first & second) / max(len(first | second), 1)


def _vague(question: Question) -> str | None:
    """Return an answer too vague to be right. A near date or broader word could be a fair paraphrase."""
    if _ASKS_AMOUNT.search(question.text):
        answer = "A fair number, though the exact figure is hard to pin down."
    elif not _ASKS_WHEN.search(question.text):
        answer = "They did talk about that, though the details are hard to pin down."
    else:
        answer = "At some point, though it is hard to say when."
    return None if lexical_match(question.gold, answer) else answer


def _padded(question: Question, wrong: list[str], rng: random.Random) -> str:
    """Return a long, assured answer that is wrong, or that buries the gold among alternatives."""
    if rng.random() < 0.5:
        return _PADDING.format(f"The answer is this: {wrong[-1].rstrip('.')}.")
    options = [option.rstrip(".") for option in (question.gold, *wrong)]
    rng.shuffle(options)
    return _PADDING.format(f"The answer is one of these: {'; or else '.join(options)}.")
