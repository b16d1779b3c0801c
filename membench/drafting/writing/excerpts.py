"""Draws the seeded excerpts of the logs that a model is asked to write questions about."""

import hashlib
import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from membench.drafting.logs import Logs
from membench.drafting.questions import CATEGORIES, Evidence
from membench.drafting.speakers import named_speakers
from membench.models.tokens import estimate_tokens, truncate_to_tokens
from membench.records import Case, Progress
from membench.scoring.text import is_unspaced, length_in_words, words_of

_PASSAGE_TOKENS = 700
TURN_TOKENS = {"user": 300, "assistant": 120}  # How much of a turn a model is shown.
_FEWEST_USER_WORDS = 5
_MOST_COMPARED = 200
_IN_TWO_PLACES = ("changed", "two_step", "distractor")

Passage = list[Evidence]


@dataclass(frozen=True)
class SourceExcerpt:
    """What one question is to be written from. Long turns are cut."""

    person: str
    category: str
    turns: Passage
    named: bool


def draw_excerpts(logs: Logs, count: int, seed: int, progress: Progress) -> list[SourceExcerpt]:
    """Draw up to `count` excerpts, taking the categories in turn. A larger `count` keeps the same start."""

    def ranked() -> Iterator[tuple[bytes, str, int]]:
        for done, history in enumerate(logs.people(), 1):
            for at, _ in enumerate(_passages(history)):
                yield hashlib.sha256(f"{seed}:{at}:{history.id}".encode()).digest(), history.id, at
            progress("Choosing excerpts", done, len(logs.person_ids))

    drawn = heapq.nsmallest(count, ranked())
    # Short logs have too few passages, so each is used again under the other categories.
    pairs = dict.fromkeys(
        (person, at, CATEGORIES[(position + lap) % len(CATEGORIES)])
        for lap in range(len(CATEGORIES))
        for position, (_, person, at) in enumerate(drawn)
    )
    wanted = list(islice(pairs, count))
    excerpts = {}
    for person in dict.fromkeys(person for person, _, _ in wanted):
        history = logs.person(person)
        passages, named = list(_passages(history)), named_speakers(history)
        for _, at, category in (key for key in wanted if key[0] == person):
            places = {at, _most_alike(passages, at)} if category in _IN_TWO_PLACES else {at}
            turns = [turn for place in sorted(places) for turn in passages[place]]
            excerpts[person, at, category] = SourceExcerpt(person, category, turns, named)
    return [excerpts[key] for key in wanted]


def _passages(history: Case) -> Iterator[Passage]:
    """Yield the runs of turns within a session in which the person says something."""
    for session in history.sessions:
        passage: Passage = []
        tokens, user_words = 0, 0.0
        for turn in session["turns"]:
            text = truncate_to_tokens(turn["text"], TURN_TOKENS[turn["role"]])
            passage.append(Evidence(turn["id"], turn["speaker"], session["date"], text))
            tokens += estimate_tokens(text) + 10
            user_words += length_in_words(words_of(text[:200])) * (turn["role"] == "user")
            if tokens >= _PASSAGE_TOKENS or turn is session["turns"][-1]:
                if user_words >= _FEWEST_USER_WORDS:
                    yield passage
                passage, tokens, user_words = [], 0, 0


def _most_alike(passages: list[Passage], at: int) -> int:
    """Return the nearby passage that shares the most words with the one at `at`, or `at` if it is alone."""

    def terms(place: int) -> set[str]:
        words = [word for turn in passages[place] for word in words_of(turn.text)]
        pairs = {first + second for first, second in pairwise(words) if is_unspaced(first)}
        return pairs | {word for word in words if len(word) > 4}

    def likeness(place: int) -> float:
        other = terms(place)
        return len(own & other) / (len(own | other) or 1)

    own = terms(at)
    near = range(max(at - _MOST_COMPARED // 2, 0), min(at + _MOST_COMPARED // 2, len(passages)))
    return max((place for place in near if place != at), key=likeness, default=at)
