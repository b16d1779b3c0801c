"""Matches answers made elsewhere to questions, by id or else by text, and refuses a doubtful match."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from membench.engine.judging.answer_files import AnswerRow
from membench.errors import InputError

_LONGEST_QUOTE = 80
_NUMBERED_ID = re.compile(r"(.+)[-_]qa?(\d+)")  # Such as conv-26_q7, conv-26-q7 and locomo_0_qa7.


class KnownQuestion(NamedTuple):
    id: str
    case: str
    text: str
    gold: str


class Matches(NamedTuple):
    rows: dict[str, AnswerRow]  # By question id.
    unmatched: list[AnswerRow]  # Their text is no question's.


# For each row of a file, the questions that it may answer. Every step only narrows them.
_Candidates = list[list[KnownQuestion]]


def match_questions(rows: Sequence[AnswerRow], questions: Iterable[KnownQuestion]) -> Matches:
    """Match rows to `questions`, given in the data's order. The caller must refuse unknown ids."""
    by_id = {question.id: question for question in questions}
    cases = {question.case for question in by_id.values()}
    by_text: dict[str, list[KnownQuestion]] = defaultdict(list)
    for question in by_id.values():
        by_text[_comparable(question.text)].append(question)
    candidates: _Candidates = []
    for row in rows:
        alike = by_text.get(_comparable(row.question), []) if row.question else []
        if own := by_id.get(row.question_id):
            _check_text(row, own, alike)
        candidates.append([own] if own else _by_own_fields(row, alike.copy(), cases))
    _by_case_of_list(rows, candidates)
    _pair_copies(candidates)
    _by_neighbours(candidates, {question_id: at for at, question_id in enumerate(by_id)})

    matches = Matches({}, [])
    for row, found in zip(rows, candidates, strict=True):
        if len(found) > 1:
            raise _ambiguous(row, found)
        if row.question and not found:
            matches.unmatched.append(row)
            continue
        question_id = found[0].id if found else row.question_id
        if question_id in matches.rows:
            earlier = matches.rows[question_id].record.where
            raise row.record.error(f"{question_id!r} is answered twice; see also {earlier}.")
        matches.rows[question_id] = row
    if not matches.rows:
        raise no_match(rows[0])
    return matches


def no_match(row: AnswerRow) -> InputError:
    lacks = f"there is no question {row.question_id!r}" if row.question_id else "it has no question_id"
    where = f" in {row.case!r}" if row.case else ""
    return row.record.error(
        f"{lacks}, and no question reads {quoted(row.question)}{where}. Check the benchmark and its data."
    )


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")


def _check_text(row: AnswerRow, own: KnownQuestion, alike: list[KnownQuestion]) -> None:
    """Refuse a row whose text is not its id's question. A harness may add words around the question."""
    if not row.question or own in alike:
        return
    if not alike and f" {_comparable(own.text)} " in f" {_comparable(row.question)} ":
        return
    other = f" It is that of {alike[0].id!r}, so the file's ids may be shifted." if alike else ""
    raise row.record.error(
        f"the question {quoted(row.question)} is not that of {own.id!r}, which is {quoted(own.text)}.{other}"
    )


def _by_own_fields(row: AnswerRow, alike: list[KnownQuestion], cases: set[str]) -> list[KnownQuestion]:
    """Narrow a row's candidates by its conversation, its gold, and the number that ends its id."""
    numbered = _NUMBERED_ID.fullmatch(row.question_id)
    if named := next((case for case in (row.case, numbered and numbered[1]) if case in cases), None):
        alike = [question for question in alike if question.case == named]
    if len(alike) < 2:
        return alike
    golds = {_comparable(gold) for gold in row.golds}
    alike = _prefer(alike, lambda question: _comparable(question.gold) in golds)
    if numbered and len({question.case for question in alike}) == 1:
        return _prefer(alike, lambda question: question.id.endswith(f"#{numbered[2]}"))
    return alike


def _by_case_of_list(rows: Sequence[AnswerRow], candidates: _Candidates) -> None:
    """Narrow the candidates of a list's rows to one case, if its matched rows are all of that case."""
    sure: dict[str, list[str]] = defaultdict(list)
    for row, found in zip(rows, candidates, strict=True):
        if row.case and len(found) == 1:
            sure[row.case].append(found[0].case)
    case_of = {name: cases[0] for name, cases in sure.items() if len(cases) > 1 and len(set(cases)) == 1}
    for row, found in zip(rows, candidates, strict=True):
        found[:] = [question for question in found if question.case == case_of.get(row.case)] or found


def _by_neighbours(candidates: _Candidates, position: dict[str, int]) -> None:
    """Narrow a row's candidates to those between its neighbours, if the file is in the data's order."""
    by_case: dict[str, _Candidates] = defaultdict(list)
    for found in candidates:
        if len({question.case for question in found}) == 1:
            by_case[found[0].case].append(found)
    for own in by_case.values():
        sure = [position[found[0].id] for found in own if len(found) == 1]
        if len(sure) < 2 or sure != sorted(sure):
            continue
        bounds, passed = [-1, *sure, len(position)], 0
        for found in own:
            if len(found) == 1:
                passed += 1
            else:
                found[:] = [q for q in found if bounds[passed] < position[q.id] < bounds[passed + 1]] or found


def _pair_copies(candidates: _Candidates) -> None:
    """Match identical questions to their rows in order, since no score depends on which is which."""
    sharing: dict[tuple[KnownQuestion, ...], _Candidates] = defaultdict(list)
    for found in candidates:
        if len(found) > 1:
            sharing[tuple(found)].append(found)
    for copies, rows in sharing.items():
        if len(rows) == len(copies) and len({(each.case, each.gold) for each in copies}) == 1:
            for found, question in zip(rows, copies, strict=True):
                found[:] = [question]


def _prefer(questions: list[KnownQuestion], fits: Callable[[KnownQuestion], bool]) -> list[KnownQuestion]:
    return list(filter(fits, questions)) or questions


def _ambiguous(row: AnswerRow, found: list[KnownQuestion]) -> InputError:
    ids = ", ".join(repr(question.id) for question in found[:5])
    return row.record.error(
        f"{len(found):,} questions ({ids}) read {quoted(row.question)}, and the file does not say which "
        "this answers. Give one of them as its question_id."
    )


def _comparable(text: str) -> str:
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))
