"""Turns a system's hits into the reader's context: k and the budget enforced, every cut recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from membench.adapters.protocol import Traits
from membench.engine.case.fitting import SMALLEST_HIT_TOKENS, Fitting
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.trace import trace_answer
from membench.models.tokens import estimate_tokens
from membench.records import Granularity, Hit, Question, Retrieval
from membench.scoring.context import curve_sizes, render_context
from membench.scoring.retrieval import gold_sessions
from membench.scoring.rules import Rules
from membench.spec import RunSpec
from membench.store.changes import StoredHit

_CUT_HIT_CHARACTERS = 1000
_MOST_HITS_TO_FILL = 10_000
# In a filled context a figure at k counts the first k hits, and its twin here counts all that were shown.
_IN_CONTEXT = {"recall_at_k": "recall_in_context", "session_recall_at_k": "session_recall_in_context"}


@dataclass(frozen=True)
class Limits:
    """The most hits and tokens that the reader sees of one system. Both are None for an exempt control."""

    k: int | None
    budget: int | None
    fill: bool = False  # The budget alone decides how many hits are shown.

    @classmethod
    def of(cls, spec: RunSpec, traits: Traits, k: int, budget: int) -> Self:
        if traits.exempt:
            return cls(None, None, spec.fills_context)
        return cls(k, budget, spec.fills_context)


def hits_to_fill(budget: int) -> int:
    """Return how many hits fill a context of `budget` tokens, even if each is as short as can be."""
    return min(budget // SMALLEST_HIT_TOKENS, _MOST_HITS_TO_FILL)


def hits_to_ask_for(spec: RunSpec, traits: Traits, k: int, budget: int) -> int:
    if not spec.fills_context:
        return k
    filling = hits_to_fill(budget)
    return max(k, min(filling, traits.most_hits or filling))


@dataclass
class Placed:
    """A hit under the data set's own ids, and what became of it."""

    hit: Hit
    turns: list[str]
    sessions: tuple[str, ...]
    named: Granularity  # By the ids that it named, credited or not.
    leak: bool = False
    cut: Literal["k", "budget"] | None = None
    shortened: bool = False
    uncredited: int = 0  # Sessions that it named, and that its text could not have shown.


@dataclass(frozen=True)
class Holdings:
    """The memories that a system lists, and the turns and sessions that they name."""

    texts: list[str]
    turns: frozenset[str]
    whole_sessions: frozenset[str]
    sessions: frozenset[str]
    traceable: bool  # False when some memory hides where it came from, since that one could name anything.


def holdings_of(listing: Sequence[Hit], history: MaskedHistory) -> Holdings:
    named = [history.unmask(memory.source_ids) for memory in listing]
    turns = frozenset(turn for own, _ in named for turn in own)
    whole = frozenset(session for _, own in named for session in own)
    sessions = whole.union(map(history.session_of, turns))
    return Holdings([memory.text for memory in listing], turns, whole, sessions, all(map(any, named)))


class ReaderContext:
    """The hits that the reader sees. A leak keeps its rank and its share of the budget, and is not shown."""

    def __init__(
        self, hits: Sequence[Hit], history: MaskedHistory, limits: Limits, leaks: Sequence[bool] = ()
    ) -> None:
        self._history = history
        self._fill = limits.fill
        self._k = limits.k or len(hits)
        self._budget, self._leaks = limits.budget, leaks or [False] * len(hits)
        held = hits if limits.fill else hits[: self._k]
        whole, shortened = len(held), None
        if limits.budget is not None:
            self._fitting = Fitting(held, fill=limits.fill, largest=curve_sizes(limits.budget)[-1])
            whole, shortened = self._fitting.within(limits.budget)
        # More hits are asked for than can fill a context, so the surplus is no cut to record.
        recorded = max(self._k, whole + (shortened is not None)) if limits.fill else len(hits)
        self._placed = [
            self._place(hit, leak)
            for rank, (hit, leak) in enumerate(zip(hits, self._leaks, strict=True))
            if rank < recorded or leak
        ]
        self._retrieved = [placed.hit.text for placed in self._placed[: self._k] if not placed.leak]
        # In a filled context, figures at k judge the ranking, whether or not those hits fit.
        uncut = [replace(placed) for placed in self._placed[whole : self._k]] if limits.fill else []
        self._first_k = [*self._placed[: min(whole, self._k)], *uncut]
        for rank, placed in enumerate(self._placed[whole:], whole):
            if rank == whole and shortened is not None:
                placed.hit, placed.shortened = replace(placed.hit, text=shortened), True
            else:
                placed.cut = "budget" if rank < len(held) else "k"
        if limits.k is not None:
            for rank, placed in enumerate(self._placed, 1):
                if placed.cut != "k":
                    self._credit(placed, trusted=rank <= self._k)
            for placed in uncut:
                self._credit(placed, trusted=True)
        self._ranked = [placed for placed in self._placed if placed.cut is None]
        self._shown = [placed for placed in self._ranked if not placed.leak]
        self.text = render_context((placed.hit for placed in self._shown), grouped=self._fill)

    def columns(self, question: Question, rules: Rules, holdings: Holdings | None) -> dict[str, Any]:
        """Return the scores and counts that the result's row stores about this retrieval."""
        retrieval = self._retrieval(self._ranked)
        shown = [placed.hit.text for placed in self._shown]
        texts = "\n".join(shown)
        scores = rules.score_retrieval(question, self._history.case, retrieval)
        if self._fill:
            at_k = rules.score_retrieval(question, self._history.case, self._retrieval(self._first_k))
            whole = _IN_CONTEXT | {"superseded_served": "superseded_served"}
            scores = at_k | {whole[name]: value for name, value in scores.items() if name in whole}
        seen = self._history.tokens_in(self._history.seen_by(question))
        scores["history_share"] = min(1.0, estimate_tokens(texts) / max(seen, 1))
        scores |= rules.score_text(question, texts)
        stored = holdings.texts if holdings else None
        scores |= trace_answer(
            self._history.content, question, stored=stored, retrieved=self._retrieved, shown=shown
        )
        promised = self._placed[: self._k] if self._fill else self._placed
        return {
            "scores": scores,
            "granularity": retrieval.granularity if self._shown else None,
            "outdated_served": scores.get("superseded_served") == 1,
            "leaks": sum(placed.leak for placed in self._placed),
            "hits_cut": sum(placed.cut is not None or placed.shortened for placed in promised),
            "context_tokens": estimate_tokens(self.text),
            **self._curve(question),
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
                leak=placed.leak,
                uncredited=placed.uncredited,
            )
            for placed in self._placed
        ]

    def _place(self, hit: Hit, leak: bool) -> Placed:
        turns, whole = self._history.unmask(() if leak else hit.source_ids)
        sessions = tuple(dict.fromkeys([*map(self._history.session_of, turns), *whole]))
        named: Granularity = "turn" if len(turns) == 1 and not whole else "session" if sessions else "none"
        return Placed(Hit(hit.text, (*turns, *whole), hit.score, hit.date), turns, sessions, named, leak)

    def _credit(self, placed: Placed, *, trusted: bool) -> None:
        """Remove the sources that a hit names, but that its shown text does not bear out."""
        if not placed.sessions:
            return
        history, whole = self._history, placed.hit.source_ids[len(placed.turns) :]
        if placed.named == "turn" and history.text_of(placed.turns[0]) in placed.hit.text:
            return  # The usual case, and the quickest to tell.
        named = history.by_session(placed.turns, whole)
        credited = history.claims.supported(placed.hit.text, named, trusted=trusted)
        if len(credited) < len(named):
            placed.uncredited = len(named) - len(credited)
            placed.turns = [turn for turn in placed.turns if history.session_of(turn) in credited]
            placed.sessions = tuple(session for session in placed.sessions if session in credited)
            ids = (*placed.turns, *(session for session in whole if session in credited))
            placed.hit = replace(placed.hit, source_ids=ids)

    def _curve(self, question: Question) -> dict[str, int | None]:
        if not (self._fill and self._budget and (sought := self._history.content.sought(question))):
            return {}
        sizes = curve_sizes(self._budget)
        found_at = self._fitting.smallest_finding(sought, sizes, self._leaks)
        # A system that gave fewer hits than would fill this context has no more for a larger one.
        gave_all = len(self._leaks) < hits_to_fill(self._budget)
        return {
            "found_at_tokens": found_at,
            "fillable_tokens": sizes[-1] if gave_all else self._fitting.reach,
        }

    def _retrieval(self, ranked: Sequence[Placed]) -> Retrieval:
        named = {placed.named for placed in (*self._shown, *ranked) if not placed.leak}
        granularity: Granularity = "none" if "none" in named else "session" if "session" in named else "turn"
        return Retrieval(
            hits=[Hit("") if placed.leak else placed.hit for placed in ranked],
            granularity=granularity,
            turns=["".join(placed.turns) for placed in ranked] if granularity == "turn" else [],
            sessions=[placed.sessions for placed in ranked] if granularity != "none" else [],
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
        stored = None
        if holdings and holdings.traceable:
            stored = sum(unit in found or is_held(unit, holdings) for unit in gold)
        return {
            "evidence_total": len(gold),
            "evidence_found": len(found),
            "evidence_cut": len(covered("budget") - found),
            "evidence_stored": stored,
        }
