"""Decides which of the sessions that a hit names its text could have shown."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice

from membench.records import Case, Turn
from membench.scoring.content import ContentTest
from membench.scoring.text import folded, words_of

_STEM_LETTERS = 5
_FEW_SESSIONS = 3
_FEW_TURNS = 20
_SHORTEST_QUOTE = 30  # In characters. A shorter turn, such as a greeting, recurs in other sessions.
_NEW_WORDS_IN_A_WIDE_CLAIM = 3


class Claims:
    """Checks that a hit's text bears out the sessions that it names. The more it names, the more it needs."""

    def __init__(self, case: Case, content: ContentTest) -> None:
        self._case, self._content = case, content
        # Filled on demand: splitting a long history into words costs as much as indexing it.
        self._by_turn: dict[str, set[str]] = {}
        self._rare: dict[str, bool] = {}

    def supported(self, text: str, named: Mapping[str, Sequence[Turn]], *, trusted: bool) -> set[str]:
        """Return the sessions of `named` that the text bears out. An untrusted hit needs more words."""
        if len(named) == 1 and any(turn["text"] in text for turns in named.values() for turn in turns):
            return set(named)
        words = _stems(text)
        shared = {session: words & self._stems_in(turns) for session, turns in named.items()}
        if len(named) == 1:
            return {
                session
                for session, both in shared.items()
                if self._borne_out(text, named[session])
                and (trusted or (len(both) > 1 and self._has_rare(both)))
            }
        found = self._accounting_for(text, named, shared) | self._restating(words - self._common, named)
        if found or not trusted or len(named) > _FEW_SESSIONS:
            return found
        return set([session for session, turns in named.items() if self._borne_out(text, turns)][:1])

    def _borne_out(self, text: str, turns: Sequence[Turn]) -> bool:
        """Whether the text shares a content word with the turns, other than a speaker's name."""
        passages = self._content.passages
        words = passages[text].distinct - self._content.names
        return any(not words.isdisjoint(passages[turn["text"]].distinct) for turn in turns)

    def _accounting_for(
        self, text: str, named: Mapping[str, Sequence[Turn]], shared: Mapping[str, set[str]]
    ) -> set[str]:
        """Return the sessions that the text quotes, and those that explain its remaining words."""
        found = {
            session
            for session, turns in named.items()
            if any(len(turn["text"]) >= _SHORTEST_QUOTE and turn["text"] in text for turn in turns)
        }
        explained = self._common.union(*(shared[session] for session in found))
        needed = 1 if len(named) <= _FEW_SESSIONS else _NEW_WORDS_IN_A_WIDE_CLAIM
        while shared:
            best = max(shared, key=lambda session: len(shared[session] - explained))
            if len(shared[best] - explained) < needed:
                break
            found.add(best)
            explained |= shared[best]
        return found

    def _restating(self, words: set[str], named: Mapping[str, Sequence[Turn]]) -> set[str]:
        """Return the sessions with a turn that holds most of the words, unless the hit names many."""
        if len(named) > _FEW_SESSIONS and sum(map(len, named.values())) > _FEW_TURNS:
            return set()
        return {
            session
            for session, turns in named.items()
            if any(2 * len(words & self._stems_of(turn)) > max(len(words), 2) for turn in turns)
        }

    def _stems_in(self, turns: Sequence[Turn]) -> set[str]:
        return set().union(*map(self._stems_of, turns))

    def _stems_of(self, turn: Turn) -> set[str]:
        if turn["id"] not in self._by_turn:
            self._by_turn[turn["id"]] = _stems(_with_speaker(turn))
        return self._by_turn[turn["id"]]

    def _has_rare(self, words: set[str]) -> bool:
        """Whether any word is rare. Those known to be are tried first, then the longest."""
        likeliest = sorted(words, key=lambda word: (self._rare.get(word, False), len(word)), reverse=True)
        return any(map(self._is_rare, likeliest))

    def _is_rare(self, word: str) -> bool:
        """Whether at most a tenth of the turns have the word. A more frequent one identifies none of them."""
        if word not in self._rare:
            most = max(len(self._folded_turns) // 10, _FEW_SESSIONS)
            likely = [turn for turn, text in self._folded_turns if word in text]
            holders = (turn for turn in likely if word in self._stems_of(turn))
            self._rare[word] = len(likely) <= most or not any(islice(holders, most, None))
        return self._rare[word]

    @cached_property
    def _folded_turns(self) -> list[tuple[Turn, str]]:
        return [(turn, folded(_with_speaker(turn))) for each in self._case.sessions for turn in each["turns"]]

    @cached_property
    def _common(self) -> set[str]:
        """The words that most sessions have, and which so identify none of them."""
        sessions = self._case.sessions
        counts = Counter(word for session in sessions for word in self._stems_in(session["turns"]))
        return {word for word, count in counts.items() if count > max(len(sessions) / 2, _FEW_SESSIONS)}


def _with_speaker(turn: Turn) -> str:
    return f"{turn['speaker']} {turn['text']}"


def _stems(text: str) -> set[str]:
    return {sys.intern(word[:_STEM_LETTERS]) for word in words_of(text)}
