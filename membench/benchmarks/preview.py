"""Summarises how a data set was read, to be checked before anything is spent on it."""

from collections import Counter
from dataclasses import dataclass

from membench.benchmarks.protocol import Dataset
from membench.records import Case, Progress, Question, ignore_progress, moment

_SHOWN = 8
_EXCERPT = 200


@dataclass(frozen=True)
class Preview:
    """A data set's summary in plain text, ready to be laid out as tables."""

    facts: dict[str, str]
    categories: dict[str, int]  # Questions in each.
    notes: list[str]
    messages: list[dict[str, str]]  # The first few, a row each.
    questions: list[dict[str, str]]


def preview(dataset: Dataset, progress: Progress = ignore_progress) -> Preview:
    case_ids = list(dict.fromkeys(ref.case for ref in dataset.questions))
    counts: Counter[str] = Counter()
    speakers: dict[str, None] = {}
    dates: set[str] = set()
    messages: list[dict[str, str]] = []
    questions: list[dict[str, str]] = []
    for done, case in enumerate(map(dataset.case, case_ids), 1):
        for session in case.sessions:
            counts.update(sessions=1, undated=not session["date"], messages=len(session["turns"]))
            speakers |= {f"{turn['speaker']} ({turn['role']})": None for turn in session["turns"]}
            dates |= {session["date"]} if session["date"] else set()
        counts["evidence"] += sum(bool(q.evidence or q.evidence_sessions) for q in case.questions)
        messages += _message_rows(case, _SHOWN - len(messages))
        questions += [_question_row(question, case) for question in case.questions[: _SHOWN - len(questions)]]
        progress("Counting", done, len(case_ids))
    total = len(dataset.questions)
    notes = list(dataset.identity.notes)
    if dataset.identity.differs_from_pin:
        notes.append("This is not the benchmark's pinned data, so a run on it is partial.")
    if counts["undated"]:
        notes.append(f"Sessions without a date, which keep their order: {counts['undated']:,}.")
    if counts["evidence"] < total:
        notes.append(f"Questions without evidence, which get no recall: {total - counts['evidence']:,}.")
    facts = {
        "Cases": f"{len(case_ids):,}",
        "Sessions": f"{counts['sessions']:,}",
        "Messages": f"{counts['messages']:,}",
        "Questions": f"{total:,}",
        "Dates": f"{min(dates, key=moment)[:10]} to {max(dates, key=moment)[:10]}" if dates else "none",
        "Speakers": ", ".join(list(speakers)[:_SHOWN]) + (", ..." if len(speakers) > _SHOWN else ""),
    }
    return Preview(
        facts, dict(Counter(ref.category for ref in dataset.questions)), notes, messages, questions
    )


def _message_rows(case: Case, wanted: int) -> list[dict[str, str]]:
    turns = [(session, turn) for session in case.sessions[:wanted] for turn in session["turns"][:wanted]]
    return [
        {
            "Case": case.id,
            "Session": session["id"],
            "Date": session["date"] or "",
            "Id": turn["id"],
            "Speaker": turn["speaker"],
            "Text": _excerpt(turn["text"]),
        }
        for session, turn in turns[:wanted]
    ]


def _question_row(question: Question, case: Case) -> dict[str, str]:
    return {
        "Case": case.id,
        "Id": question.id,
        "Category": question.category,
        "Question": _excerpt(question.text),
        "Answer": "(unanswerable)" if question.unanswerable else _excerpt(question.gold),
        "Evidence": _excerpt(", ".join(question.evidence or question.evidence_sessions)),
    }


def _excerpt(text: str) -> str:
    return text if len(text) <= _EXCERPT else f"{text[: _EXCERPT - 3]}..."
