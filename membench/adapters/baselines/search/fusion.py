"""Turns keyword and embedding scores into one score for each turn."""

import re
from collections.abc import Sequence

import numpy as np

from membench.adapters.support.embeddings import Vectors
from membench.records import Session, Turn


class Fusion:
    """Combines scores, with weights in standard deviations of a query's scores over the whole history."""

    def __init__(
        self,
        turns: Sequence[tuple[Session, Turn]],
        *,
        dense: float,
        neighbour: float,
        session: float,
        speaker: float,
    ) -> None:
        self._dense, self._neighbour, self._session, self._speaker = dense, neighbour, session, speaker
        ids = np.array([one["id"] for one, _ in turns])
        self._continues = ids[1:] == ids[:-1]
        self._starts = np.flatnonzero(np.r_[True, ~self._continues])
        self._lengths = np.diff(np.r_[self._starts, len(turns)])
        self._said_by: dict[str, list[int]] = {}
        for at, (_, turn) in enumerate(turns):
            name = turn["speaker"].strip().casefold()
            if name and name != turn["role"]:  # "user" in a query is a word, not a name.
                self._said_by.setdefault(name, []).append(at)

    def scores(self, query: str, lexical: Vectors, dense: Vectors) -> Vectors:
        own = (1 - self._dense) * _standardised(lexical) + self._dense * _standardised(dense)
        total = own + self._session * np.repeat(np.maximum.reduceat(own, self._starts), self._lengths)
        # An answer often shares no word with the query, while the turn that prompted it does.
        total[1:] += self._neighbour * own[:-1] * self._continues
        total[:-1] += self._neighbour / 2 * own[1:] * self._continues
        query = query.casefold()
        for name, said in self._said_by.items():
            if name in query and re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", query):
                total[said] += self._speaker
        return np.asarray(total)


def blend(fused: Vectors, rescored: list[Vectors]) -> Vectors:
    """Average the fused scores with the reranker's, which alone would ignore each turn's neighbours."""
    return np.asarray((_standardised(fused) + _standardised(np.concatenate(rescored))) / 2)


def _standardised(scores: Vectors) -> Vectors:
    spread = scores.std() if scores.max() > scores.min() else 1.0
    return np.asarray((scores - scores.mean()) / spread)
