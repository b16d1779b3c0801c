"""Turns a system's hits into the reader's context: k and the budget enforced, every cut recorded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from membench.engine.case.masking import MaskedHistory
from membench.models.tokens import estimate_tokens, truncate_to_tokens
from membench.records import Granularity, Hit, Question, Retrieval
from membench.scoring.context import render_context, render_hit
from membench.scoring.retrieval import gold_sessions
from membench.scoring.rules import Rules
from membench.scoring.text import lexical_match
from membench.store.changes import StoredHit

_CUT_HIT_CHARACTERS = 1000


@dataclass
class Placed:
    """A hit under the data set's own ids, and what became of it."""

    hit: Hit
    turns: list[str]
    sessions: tuple[str, ...]
    cut: Literal["k", "budget"] | None = None
    shortened: bool = False

    @property
    def is_one_turn(self) -> bool:
        return len(self.turns) == len(self.hit.source_ids) == 1


@dataclass(frozen=True)
class Holdings:
    """The turns and sessions that a system says it holds memories of."""

    turns: frozenset[str]
    whole_sessions: frozenset[str]
    sessions: frozenset[str]


def holdings_of(sources: Iterable[Sequence[str]], history: MaskedHistory) -> Holdings | None:
    """None when some memory hides where it came from, since that one could hold anything."""
    turns: set[str] = set()
    whole: set[str] = set()
    for ids in sources:
        named_turns, named_sessions = history.unmask(ids)
        if not named_turns and not named_sessions:
            return None
        turns.update(named_turns)
        whole.update(named_sessions)
    return Holdings(
        frozenset(turns), frozenset(whole), frozenset(whole.union(map(history.session_of, turns)))
    )


class ReaderContext:
    """The hits that the reader sees. `k` and `budget` are None for the controls exempt from them."""

    def __init__(
        self, hits: Sequence[Hit], history: MaskedHistory, k: int | None, budget: int | None
    ) -> None:
        self._history = history
        self._k = k or len(hits)
        self._placed = [self._place(hit) for hit in hits]
        for placed in self._placed[self._k :]:
            placed.cut = "k"
        if budget is not None:
            self._fit(budget)
        self._shown = [placed for placed in self._placed if placed.cut is None]
        self.text = render_context(placed.hit for placed in self._shown)

    def columns(self, question: Question, rules: Rules, holdings: Holdings | None) -> dict[str, Any]:
        """What the result row records about this retrieval."""
        retrieval = self._retrieval()
        texts = "\n".join(hit.text for hit in retrieval.hits)
        scores = rules.score_retrieval(question, self._history.case, retrieval)
        scores["history_share"] = min(1.0, estimate_tokens(texts) / max(self._history.tokens, 1))
        if not question.unanswerable and (phrases := rules.sought_phrases(question)):
            scores["lexical_match"] = float(all(lexical_match(phrase, texts) for phrase in phrases))
        return {
            "scores": scores,
            "granularity": retrieval.granularity if self._shown else None,
            "outdated_served": scores.get("superseded_served") == 1,
            "hits_cut": sum(placed.cut is not None or placed.shortened for placed in self._placed),
            "context_tokens": estimate_tokens(self.text),
            **self._evidence_counts(question, retrieval.granularity, holdings),
        }

    def stored_hits(self, question: Question) -> list[StoredHit]:
        sessions = gold_sessions(question, self._history.case)

        def is_gold(placed: Placed) -> bool:
            if question.evidence and len(placed.turns) == len(placed.hit.source_ids):
                return any(turn in question.evidence for turn in placed.turns)
            return not sessions.isdisjoint(placed.sessions)

        return [
            StoredHit(
                text=placed.hit.text[:_CUT_HIT_CHARACTERS] if placed.cut else placed.hit.text,
                source_ids=list(placed.hit.source_ids),
                score=placed.hit.score,
                date=placed.hit.date,
                gold=is_gold(placed),
                cut=placed.cut,
                shortened=placed.shortened,
            )
            for placed in self._placed
        ]

    def _place(self, hit: Hit) -> Placed:
        turns, whole = self._history.unmask(hit.source_ids)
        sessions = tuple(dict.fromkeys([*map(self._history.session_of, turns), *whole]))
        return Placed(Hit(hit.text, (*turns, *whole), hit.score, hit.date), turns, sessions)

    def _fit(self, budget: int) -> None:
        """Keep the best hits that fit. A first hit that is too long alone is shortened, not lost."""
        left = budget
        for rank, placed in enumerate(self._placed[: self._k], 1):
            left -= estimate_tokens(render_hit(rank, placed.hit))
            if left >= 0:
                continue
            room = budget - estimate_tokens(render_hit(rank, replace(placed.hit, text="")))
            if rank == 1 and room > 0:
                placed.hit = replace(placed.hit, text=truncate_to_tokens(placed.hit.text, room))
                placed.shortened = True
            else:
                placed.cut = "budget"

    def _retrieval(self) -> Retrieval:
        granularity: Granularity = "none"
        if all(placed.is_one_turn for placed in self._shown):
            granularity = "turn"
        elif all(placed.sessions for placed in self._shown):
            granularity = "session"
        return Retrieval(
            hits=[placed.hit for placed in self._shown],
            granularity=granularity,
            turns=[placed.turns[0] for placed in self._shown] if granularity == "turn" else [],
            sessions=[placed.sessions for placed in self._shown] if granularity != "none" else [],
            k=max(self._k, 1),
        )

    def _evidence_counts(
        self, question: Question, granularity: Granularity, holdings: Holdings | None
    ) -> dict[str, int | None]:
        by_turn = granularity == "turn" and bool(question.evidence)
        gold = set(question.evidence) if by_turn else gold_sessions(question, self._history.case)
        if not gold or granularity == "none" or question.unanswerable:
            return {}

        def covered(cut: str | None) -> set[str]:
            chosen = (placed for placed in self._placed if placed.cut == cut)
            return gold & {
                unit for placed in chosen for unit in (placed.turns if by_turn else placed.sessions)
            }

        def is_held(unit: str, held: Holdings) -> bool:
            if by_turn:
                return unit in held.turns or self._history.session_of(unit) in held.whole_sessions
            return unit in held.sessions

        found = covered(None)
        stored = sum(unit in found or is_held(unit, holdings) for unit in gold) if holdings else None
        return {
            "evidence_total": len(gold),
            "evidence_found": len(found),
            "evidence_cut": len(covered("budget") - found),
            "evidence_stored": stored,
        }
