"""Cuts a system's own answer where it recites the history instead of answering."""

import re
from functools import cached_property

from membench.records import Case

_WORD = re.compile(r"\w+")
_SHORTEST_TURN = 20  # In characters. An answer can hold a shorter turn by chance.
_FEW_TURNS = 3


class Recitations:
    """Finds the history's turns in an answer, whatever their case or punctuation, unless reworded."""

    def __init__(self, case: Case) -> None:
        self._case = case

    def cut(self, answer: str, k: int) -> str:
        """Cut an answer after its first quotation, if it quotes over k turns or most of the history."""
        spaced, first_end, end, quoted = _spaced(answer), 0, 0, 0
        found = [(at, len(turn)) for turn in self._turns if (at := spaced.find(turn)) >= 0]
        for start, length in sorted(found, key=lambda pair: (pair[0], -pair[1])):
            if start >= end:  # Or it is part of a longer turn.
                end, quoted = start + length - 1, quoted + 1
                first_end = first_end or end
        if quoted <= min(k, max(len(self._turns) // 2, _FEW_TURNS)):
            return answer
        last_word = list(_WORD.finditer(answer))[spaced.count(" ", 0, first_end) - 1]
        return f"{answer[: last_word.end()]} ..."

    @cached_property
    def _turns(self) -> set[str]:
        turns = (_spaced(turn["text"]) for session in self._case.sessions for turn in session["turns"])
        return {turn for turn in turns if len(turn) >= _SHORTEST_TURN}


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text)).casefold()} "
