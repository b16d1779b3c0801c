"""Makes a draft from logs, in this process or in a worker process."""

import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from membench import __version__
from membench.drafting.draft_file import (
    Header,
    history_line,
    is_draft,
    open_draft,
    question_line,
    write_draft,
)
from membench.drafting.logs import Logs, LogSummary, open_logs
from membench.drafting.planting.weaving import Planter
from membench.drafting.questions import CATEGORIES, DraftQuestion
from membench.drafting.spec import DraftSpec
from membench.drafting.writing.excerpts import SourceExcerpt, draw_excerpts
from membench.drafting.writing.spending import DraftEstimate, estimate, metered_client
from membench.drafting.writing.writer import TRIES_PER_QUESTION, QuestionWriter, WrittenQuestions
from membench.engine.process.channel import SupervisorChannel
from membench.engine.process.supervisor import Launch
from membench.errors import Halt, InputError, MembenchError
from membench.models.spending.meter import shown_model
from membench.records import Progress, Session, Usage, ignore_progress
from membench.settings import Settings

_MOSTLY_PLANTED = 0.5


@dataclass(frozen=True)
class DraftResult:
    path: Path
    logs: LogSummary
    people: int  # With at least one question.
    categories: dict[str, int]  # Questions in each.
    notes: list[str]  # As in the file, and on every scorecard made from it.
    dropped: dict[str, int] = field(default_factory=dict)  # Model-written questions, by reason.
    warnings: list[str] = field(default_factory=list)
    calls: int = 0  # Paid for in this go.
    cached_calls: int = 0
    cost_usd: float | None = 0.0


def start_draft(spec: DraftSpec, settings: Settings) -> Launch:
    """Its result is a `DraftResult`. Starting the same spec again resumes, and pays for no reply twice."""
    return Launch(f"{__name__}:draft_in_worker", settings, spec.secrets(), spec=spec)


def start_estimate(spec: DraftSpec, settings: Settings) -> Launch:
    """Its result is a `DraftEstimate`, or None if the spec has no model. Nothing is sent."""
    return Launch(f"{__name__}:estimate_in_worker", settings, spec.secrets(), spec=spec)


def draft_in_worker(channel: SupervisorChannel, settings: Settings, spec: DraftSpec) -> DraftResult:
    check_output(spec)
    with open_logs(spec.logs, spec.group_by, redact=spec.redact, progress=channel.progress) as logs:
        return Drafting(spec, settings, logs, channel.progress).run()


def estimate_in_worker(
    channel: SupervisorChannel, settings: Settings, spec: DraftSpec
) -> DraftEstimate | None:
    with open_logs(spec.logs, spec.group_by, redact=spec.redact, progress=channel.progress) as logs:
        return Drafting(spec, settings, logs, channel.progress).estimate()


def check_output(spec: DraftSpec) -> None:
    """Refuse, before any work, an output that cannot be written or would replace the user's own file."""
    output = spec.output
    if output.is_dir() or output.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        raise InputError(f"The output {output} must be a file whose name ends in .jsonl.")
    if output.resolve() == spec.logs.resolve():
        raise InputError(f"The output {output} is the logs themselves. Choose another name.")
    if output.exists() and output.stat().st_size and not is_draft(output):
        raise InputError(f"{output} exists and is no draft, so it is not replaced. Choose another name.")
    if is_draft(output) and _was_reviewed(output):
        raise InputError(f"{output} has been reviewed or edited, so it is not replaced. Choose another name.")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror or error}.") from None


def _was_reviewed(draft: Path) -> bool:
    """In the dashboard, or by adding or deleting questions in the file."""
    try:
        with open_draft(draft) as (header, questions, _):
            return bool(header.reviewed) or len(questions) != header.drafted
    except InputError:
        return True


class Drafting:
    """Makes one draft from logs that are open. Nothing goes to a model before `run`."""

    def __init__(
        self, spec: DraftSpec, settings: Settings, logs: Logs, progress: Progress = ignore_progress
    ) -> None:
        self._spec, self._settings, self._logs, self.progress = spec, settings, logs, progress
        self._usage: list[Usage] = []
        self._excerpts: list[SourceExcerpt] = []
        if spec.model:
            self._excerpts = draw_excerpts(
                logs, spec.wanted_from_model * TRIES_PER_QUESTION, spec.seed, progress
            )
            if not self._excerpts:
                raise InputError("The people in these logs say too little for a model to ask about.")

    def estimate(self) -> DraftEstimate | None:
        model = self._spec.model
        return estimate(self._spec, model, self._settings, self._excerpts) if model else None

    def run(self) -> DraftResult:
        spec = self._spec
        written = self._write(spec.model) if spec.model else WrittenQuestions()
        if not written.questions and not spec.planted_each:
            raise MembenchError(f"No question was kept, so nothing was written. {_drops(written)}")
        try:
            with (
                tempfile.TemporaryFile(dir=spec.output.parent) as questions,
                tempfile.TemporaryFile(dir=spec.output.parent) as histories,
            ):
                counts = self._assemble(written, questions.write, histories.write)
                header = self._header(counts, written)
                questions.seek(0)
                histories.seek(0)
                write_draft(spec.output, header, questions, histories)
        except OSError as error:
            raise InputError(f"Cannot write {spec.output}: {error.strerror or error}.") from None
        costs = [usage.cost_usd for usage in self._usage]
        return DraftResult(
            spec.output,
            self._logs.summary,
            counts["people"],
            {name: counts[name] for name in CATEGORIES if counts[name]},
            header.notes,
            {str(reason): count for reason, count in written.dropped.most_common()},
            self._warnings(counts, written),
            sum(usage.calls for usage in self._usage),
            sum(usage.cached_calls for usage in self._usage),
            None if None in costs else sum(filter(None, costs)),
        )

    def _write(self, model: str) -> WrittenQuestions:
        spec, stop = self._spec, threading.Event()
        try:
            with metered_client(spec, model, self._settings, stop, self._usage.append) as models:
                pool = ThreadPoolExecutor(spec.workers)
                try:
                    writer = QuestionWriter(self._logs, models, model, pool)
                    return writer.write(self._excerpts, spec.wanted_from_model, self.progress)
                except Halt:
                    pool.shutdown(cancel_futures=True)  # Calls in flight are paid for, so keep their replies.
                    raise
                finally:
                    stop.set()
                    pool.shutdown(cancel_futures=True)
        except Halt as halt:
            raise MembenchError(
                f"The draft was not finished. {halt} Draft again to resume: the replies so far are saved."
            ) from None

    def _assemble(
        self,
        written: WrittenQuestions,
        write_question: Callable[[bytes], int],
        write_history: Callable[[bytes], int],
    ) -> Counter[str]:
        """Counts questions by category and by origin, and people and characters."""
        counts: Counter[str] = Counter()
        planter, each = Planter(self._spec.seed), self._spec.planted_each
        by_person: defaultdict[str, list[DraftQuestion]] = defaultdict(list)
        for question in written.questions:
            by_person[question.person].append(question)
        people = [person for person in self._logs.person_ids if each or person in by_person]
        for done, history in enumerate(map(self._logs.person, people), 1):
            sessions, planted = planter.plant(history, each) if each else (history.sessions, [])
            if questions := [*by_person[history.id], *planted]:
                write_history(history_line(history.id, sessions))
                write_question(b"".join(map(question_line, questions)))
                counts.update(name for question in questions for name in (question.category, question.origin))
                counts["people"] += 1
                counts["characters"] += _characters(sessions)
                counts["real characters"] += _characters(history.sessions)
            self.progress("Planting facts" if each else "Saving histories", done, len(people))
        if not counts["people"]:
            raise InputError("No message in these logs is a user's, so there is nobody to plant facts for.")
        return counts

    def _header(self, counts: Counter[str], written: WrittenQuestions) -> Header:
        spec, origins, details = self._spec, [], []
        if counts["planted"]:
            origins.append(
                f"{counts['planted']:,} are about invented facts, planted by membench {__version__} "
                f"from model-written English templates (seed {spec.seed})"
            )
            share = 1 - counts["real characters"] / counts["characters"]
            details.append(f"Planted text makes up {share:.1%} of the histories.")
        if spec.model:
            origins.append(
                f"{counts['model']:,} are model-written, by {shown_model(spec.model)}, "
                f"which also checked them (seed {spec.seed})"
            )
            details.append(_drops(written, with_failure=False))
        if left_out := len(self._logs.person_ids) - counts["people"]:
            details.append(f"People in the logs who have no question, and are left out: {left_out:,}.")
        if spec.redact:
            details.append("The logs were redacted before drafting.")
        return Header(origins, counts["planted"] + counts["model"], details)

    def _warnings(self, counts: Counter[str], written: WrittenQuestions) -> list[str]:
        warnings = []
        if counts["real characters"] < _MOSTLY_PLANTED * counts["characters"]:
            warnings.append(
                "Most of the text is planted, so a result says little about your own traffic. "
                "Plant fewer facts, or use longer histories."
            )
        if counts["model"] < (wanted := self._spec.wanted_from_model):
            warnings.append(f"Only {counts['model']:,} of the {wanted:,} model-written questions were kept.")
        if written.last_failure:
            warnings.append(f"A model call failed. Draft again to retry it. {written.last_failure}")
        return warnings


def _characters(sessions: list[Session]) -> int:
    return sum(len(turn["text"]) for session in sessions for turn in session["turns"])


def _drops(written: WrittenQuestions, *, with_failure: bool = True) -> str:
    dropped = written.dropped
    reasons = "; ".join(f"{count:,} because {reason}" for reason, count in dropped.most_common())
    tries = len(written.questions) + dropped.total()
    said = (
        f"Model-written questions dropped: {dropped.total():,} of {tries:,}{f' ({reasons})' * bool(reasons)}."
    )
    return f"{said} {written.last_failure}".strip() if with_failure else said
