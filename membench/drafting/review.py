"""Saves the user's decisions on a draft's questions, and writes the data set that results from them.

The draft never changes, so a decision can be undone, and a run on an earlier review can still resume.
"""

import hashlib
import io
import json
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock

from membench.benchmarks.reading.files import sha256_of
from membench.drafting.draft_file import open_draft, question_line, write_draft
from membench.drafting.questions import DraftQuestion
from membench.errors import InputError
from membench.files import replacing

Action = Literal["keep", "edit", "drop"]


@dataclass(frozen=True)
class ReviewDecision:
    action: Action
    text: str | None = None  # An edit's question and answer. None leaves it as drafted.
    answer: str | None = None


class DraftReview:
    """A draft's questions as drafted. Decisions are on disk, so that every tab sees the same ones."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_draft(path) as (self.header, self.questions, _):
            self._by_id = {question.id: question for question in self.questions}
        self._file = _decisions_file(path)

    def decisions(self) -> dict[str, ReviewDecision]:
        """Return the saved decisions, by question id."""
        try:
            return {key: ReviewDecision(**row) for key, row in json.loads(self._file.read_bytes()).items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"Cannot read the review in {self._file} ({error}). Delete it.") from None

    def decide(self, question_id: str, decision: ReviewDecision | None) -> None:
        """Save a decision at once. None undoes one, and an edit that changes nothing counts as keeping."""
        if self.header.reviewed:
            raise InputError(f"{self.path.name} is reviewed already. Review the draft that it came from.")
        if question_id not in self._by_id:
            raise InputError(f"The draft has no question {question_id[:60]!r}.")
        if decision and decision.action == "edit":
            drafted = self._by_id[question_id]
            edited = _edited(drafted, decision)
            if not (edited.text and edited.answer):
                raise InputError("A question and its answer cannot be empty. Drop the question instead.")
            if drafted.unanswerable and edited.answer != drafted.answer:
                raise InputError("This question has no evidence, so it cannot be given an answer.")
            decision = ReviewDecision("keep") if edited == drafted else decision
        with FileLock(f"{self._file}.lock"):
            decisions = self.decisions() | {question_id: decision}
            with replacing(self._file) as file:
                file.write(json.dumps({key: asdict(one) for key, one in decisions.items() if one}).encode())

    def current(self) -> list[tuple[DraftQuestion, Action | None]]:
        """Return every question with its edits, even a dropped one, and what was decided about it."""
        decisions = self.decisions()
        return [
            (_edited(question, made), made.action)
            if (made := decisions.get(question.id))
            else (question, None)
            for question in self.questions
        ]

    def data_set(self) -> Path:
        """Return the file to run: the draft itself, or a copy beside it with the decisions applied."""
        current = self.current()
        counts = Counter(action for _, action in current if action)
        if not counts:
            return self.path
        lines = b"".join(question_line(question) for question, action in current if action != "drop")
        if not lines:
            raise InputError("Every question was dropped. Keep at least one.")
        header = replace(self.header, kept=counts["keep"], edited=counts["edit"], dropped=counts["drop"])
        digest = hashlib.sha256(f"{self._file.name}{header}".encode() + lines).hexdigest()[:8]
        target = self.path.with_name(f"{self.path.stem}-reviewed-{digest}.jsonl")
        if not target.exists():
            with open_draft(self.path) as (_, _, histories):
                write_draft(target, header, io.BytesIO(lines), histories)
        return target


def has_decisions(draft: Path) -> bool:
    """Whether a review has begun, which replacing the draft would lose."""
    return draft.is_file() and _decisions_file(draft).exists() and bool(DraftReview(draft).decisions())


def _decisions_file(draft: Path) -> Path:
    """Name the review's file by the draft's content, so that another draft cannot inherit its decisions."""
    return draft.with_name(f".{sha256_of(draft)[:16]}.review")


def _edited(question: DraftQuestion, decision: ReviewDecision) -> DraftQuestion:
    if decision.action != "edit":
        return question
    return replace(
        question,
        text=question.text if decision.text is None else decision.text.strip(),
        answer=question.answer if decision.answer is None else decision.answer.strip(),
    )
