"""Keyword and embedding search fused, with switches for reranking, windows, facts and supersession."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from typing import ClassVar

from membench.adapters.baselines.dense import Dense
from membench.adapters.baselines.search.facts import Facts, estimate_extraction
from membench.adapters.protocol import AdapterInfo, CallEstimate, Context
from membench.adapters.support.chunking import turn_hit, turn_text
from membench.adapters.support.embeddings import Source
from membench.adapters.support.onnx_models import load_once
from membench.adapters.support.own_models import MODEL_HELP, ChatChoice
from membench.errors import InputError
from membench.models.interface import Models
from membench.records import Hit, Query, Session
from membench.settings import Settings

_RERANK_MODEL = "Xenova/ms-marco-MiniLM-L-6-v2"
_CANDIDATES = 20  # The turns that are reranked, and among which a later statement is looked for.
_SAME_SUBJECT = 0.6  # The cosine from which a later turn counts as a restatement.
_MONTHS = "January February March April May June July August September October November December"


class Hybrid(Dense):
    name = "hybrid"
    info: ClassVar[AdapterInfo] = replace(
        Dense.info,
        title="Hybrid",
        summary="BM25 plus embeddings: a strong baseline. Needs no key; downloads a model once.",
        tuned_on={"locomo": "conv-26, conv-30 and conv-41"},
        option_help={
            **Dense.info.option_help,
            "rerank": f"Score the best {_CANDIDATES} turns again with a cross-encoder model.",
            "rerank_model": "The cross-encoder for rerank, as a Hugging Face name or a folder with an ONNX "
            "export.",
            "window": "The number of turns to show on each side of a hit. With any, recall is no longer "
            "measured by turn.",
            "facts": "Have a model extract facts, which are searched and shown with their turns.",
            "supersede": "Serve a later statement in place of the one that it replaces.",
            "model": MODEL_HELP,
            "dense_weight": "The share of a turn's score that comes from embeddings, from 0 to 1. The rest "
            "comes from BM25.",
            "neighbour_weight": "The share of the previous turn's score that is added to a turn's own. The "
            "next turn adds half that share.",
            "session_weight": "The share of the best score in a session that is added to each of its turns.",
            "speaker_weight": "The bonus for a turn whose speaker the question names, in standard "
            "deviations of the scores.",
        },
    )

    def __init__(
        self,
        rerank: bool = False,
        window: int = 0,
        facts: bool = False,
        supersede: bool = False,
        rerank_model: str = _RERANK_MODEL,
        model: str | None = None,
        embeddings: Source = "local",
        embedding_model: str | None = None,
        dense_weight: float = 0.7,
        neighbour_weight: float = 0.4,
        session_weight: float = 0.25,
        speaker_weight: float = 1.5,
        cache: bool = True,
    ) -> None:
        super().__init__(embeddings, embedding_model, cache)
        self._weights = {
            "dense": dense_weight,
            "neighbour": neighbour_weight,
            "session": session_weight,
            "speaker": speaker_weight,
        }
        if min(window, *self._weights.values()) < 0 or dense_weight > 1:
            raise InputError("hybrid needs window and weights of 0 or more, and dense_weight of at most 1.")
        if rerank_model != _RERANK_MODEL and not rerank:
            raise InputError("hybrid was given a rerank_model. Add rerank=true to use it.")
        if model and not facts:
            raise InputError("hybrid calls a model only to extract facts. Add facts=true to use it.")
        self._chat = ChatChoice(self.name, model, "leave facts off") if facts else None
        self._rerank_model = rerank_model if rerank else None
        self._window, self._supersede = window, supersede
        self._facts: Facts | None = None
        switches = {"reranked": rerank, f"window {window}": window, "facts": facts, "supersedes": supersede}
        self.traits = replace(Dense.traits, labels=tuple(label for label, on in switches.items() if on))

    def check(self, settings: Settings, models: Models) -> None:
        super().check(settings, models)
        if self._rerank_model:
            from membench.adapters.baselines.search.reranker import Reranker

            load_once(Reranker, self._rerank_model)

    def estimate(self, sessions: list[Session], default_model: str | None) -> list[CallEstimate] | None:
        embedding = super().estimate(sessions, default_model) or []
        if not self._chat:
            return embedding
        model = self._chat.name or default_model
        return [estimate_extraction(sessions, model), *embedding] if model else None

    def open(self, context: Context) -> None:
        from membench.adapters.baselines.search.reranker import Reranker

        self._reranker = load_once(Reranker, self._rerank_model) if self._rerank_model else None
        self._facts = Facts(context, self._chat.model(context.models)) if self._chat else None
        super().open(context)

    def load_sessions(self, sessions: list[Session]) -> None:
        if self._facts:
            self._facts.extract(sessions, start=len(self.turns))
        super().load_sessions(sessions)

    def search(self, query: Query) -> list[Hit]:
        if not self.turns:
            return []
        ranked = self._rank(query)
        hits: list[Hit] = []
        shown: set[int] = set()
        for at, score in self._up_to_date(ranked) if self._supersede else ranked:
            if at not in shown and len(hits) < query.k:
                span = [near for near in self._around(at) if near not in shown]
                shown.update(span)
                hits.append(self._hit(span, score))
        return hits

    def list_memories(self) -> list[Hit]:
        return [self._hit([at], None) for at in range(len(self.turns))]

    def _keep(self, positions: list[int]) -> None:
        if self._facts:
            self._facts.keep(positions)
        super()._keep(positions)

    def _build_index(self) -> None:
        from membench.adapters.baselines.search.fusion import Fusion
        from membench.adapters.baselines.search.lexical import LexicalIndex

        texts = [
            " ".join([*(self._facts.of_turn(at) if self._facts else ()), turn_text(turn)])
            for at, (_, turn) in enumerate(self.turns)
        ]
        self._vectors.cover(texts)
        self._dated = [_day(one["date"]) + text for (one, _), text in zip(self.turns, texts, strict=True)]
        self._lexical = LexicalIndex(self._dated)
        for warning in self._lexical.warnings:
            self._context.warn(warning)
        self._fusion = Fusion(self.turns, **self._weights)

    def _rank(self, query: Query) -> list[tuple[int, float]]:
        """Return turns' positions and scores, best first.

        There are enough of them to fill k hits after some have been merged or replaced.
        """
        from membench.adapters.baselines.search.fusion import blend
        from membench.adapters.baselines.search.vector_index import best_first

        text = query.text
        scores = self._fusion.scores(text, self._lexical.scores(text), self._vectors.scores(text))
        best = best_first(scores, _CANDIDATES + query.k * (2 * self._window + 2))
        if not self._reranker:
            return [(at, float(scores[at])) for at in best]
        head, tail = best[:_CANDIDATES], best[_CANDIDATES:]
        rescored = self._cache.through(
            f"{self._reranker.identity} {text}",
            [self._dated[at] for at in head],
            partial(self._reranker.scores, text),
        )
        blended = blend(scores[head], rescored)
        ranked = [(head[at], float(blended[at])) for at in best_first(blended, len(head))]
        return ranked + [(at, ranked[-1][1]) for at in tail]

    def _up_to_date(self, ranked: list[tuple[int, float]]) -> Iterator[tuple[int, float]]:
        candidates = [at for at, _ in ranked[:_CANDIDATES]]
        for at, score in ranked:
            current = self._facts.current_turns(at) if self._facts else [self._restated(at, candidates)]
            yield from ((turn, score) for turn in current)

    def _restated(self, at: int, candidates: list[int]) -> int:
        """Return the last candidate in which the same speaker returns to the subject in a later session.

        If there is none, return the turn itself.
        """
        session, turn = self.turns[at]
        later = (
            other
            for other in candidates
            if other > at
            and self.turns[other][0]["id"] != session["id"]
            and self.turns[other][1]["speaker"] == turn["speaker"]
            and self._vectors.likeness(other, at) >= _SAME_SUBJECT
        )
        return max(later, default=at)

    def _around(self, at: int) -> list[int]:
        near = range(max(at - self._window, 0), min(at + self._window + 1, len(self.turns)))
        return [other for other in near if self.turns[other][0] is self.turns[at][0]]

    def _hit(self, span: list[int], score: float | None) -> Hit:
        first = turn_hit(*self.turns[span[0]], score)
        lines = [first.text, *(turn_text(self.turns[at][1]) for at in span[1:])]
        facts = (
            [fact for at in span for fact in self._facts.of_turn(at, self._supersede)] if self._facts else []
        )
        text = "\n".join(lines) + (f" (Facts: {' '.join(facts)})" if facts else "")
        return replace(first, text=text, source_ids=tuple(self.turns[at][1]["id"] for at in span))


def _day(iso_date: str | None) -> str:
    """Write a date as a question would, such as "8 May, 2023 ", whatever the machine's locale."""
    if not iso_date:
        return ""
    day = date.fromisoformat(iso_date[:10])
    return f"{day.day} {_MONTHS.split()[day.month - 1]}, {day.year} "
