"""Makes a draft from logs, as a job."""

import hashlib
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from membench import __version__
from membench.drafting.draft_file import (
    Header,
    history_line,
    is_as_drafted,
    is_draft,
    question_line,
    write_draft,
)
from membench.drafting.logs import Logs, LogSummary, open_logs
from membench.drafting.planting.languages import PlantingLanguages
from membench.drafting.planting.weaving import Planter
from membench.drafting.questions import CATEGORIES, DraftQuestion
from membench.drafting.review import has_decisions
from membench.drafting.spec import DraftSpec
from membench.drafting.writing.estimate import DraftEstimate, estimate
from membench.drafting.writing.excerpts import SourceExcerpt, draw_excerpts
from membench.drafting.writing.writer import TRIES_PER_QUESTION, QuestionWriter, WrittenQuestions
from membench.errors import Cancelled, Halt, InputError, MembenchError
from membench.jobs.context import JobContext, Work
from membench.jobs.spending import check_option_models, require_prices
from membench.jobs.supervisor import Launch
from membench.models.spending.meter import shown_model
from membench.records import Progress, Session, ignore_progress
from membench.settings import Settings
from membench.store.jobs import update_job
from membench.store.people import people_file, save_people

_MOSTLY_PLANTED = 0.5
_KEPT_FOR_REVIEW = "You had reviewed the earlier draft, so it was kept. For new questions, change the seed."
_HOW_TO_RESUME = "Draft again to resume: no saved reply is paid for twice."


@dataclass(frozen=True)
class DraftResult:
    path: Path
    logs: LogSummary
    people: int  # With at least one question.
    categories: dict[str, int]  # Questions in each.
    notes: list[str]  # As in the file, and on every scorecard made from it.
    dropped: dict[str, int] = field(default_factory=dict)  # Model-written questions, by reason.
    warnings: list[str] = field(default_factory=list)
    calls: int = 0  # Paid for since the job was last started.
    cached_calls: int = 0
    cost_usd: float | None = 0.0


def start_draft(spec: DraftSpec, settings: Settings) -> Launch:
    """Start a worker whose result is a `DraftResult`."""
    return Launch(f"{__name__}:make_draft", settings, spec.calling(spec.model).all_secrets(), spec=spec)


def start_estimate(spec: DraftSpec, settings: Settings) -> Launch:
    """Start a worker whose result is the estimate of `preview_draft`."""
    secrets = spec.calling(spec.model).all_secrets()
    return Launch(f"{__name__}:estimate_in_worker", settings, secrets, spec=spec)


def make_draft(job: JobContext, settings: Settings, spec: DraftSpec) -> DraftResult:
    """Write the draft. One that stopped, with the same logs and output, is carried on under its budget."""

    def progress(task: str, done: int, total: int | None) -> None:
        if job.stop.is_set():
            raise Cancelled("The draft was cancelled.")
        job.progress(task, done, total)

    check_output(spec)
    require_prices(spec, [spec.model])
    check_option_models(spec.model_options, [spec.model])
    files = (spec.logs.resolve(), spec.output.resolve())
    inputs, config = repr(tuple(map(str, files))), spec.calling(spec.model)
    with (
        job.new(settings, "draft", files[0].name, config, inputs=inputs, files=files) as work,
        open_logs(
            spec.logs, spec.group_by, layout=spec.layout, redact=spec.redact, progress=progress
        ) as logs,
    ):
        return Drafting(spec, logs, work, progress).run(settings.home)


def estimate_in_worker(job: JobContext, settings: Settings, spec: DraftSpec) -> DraftEstimate | None:
    return preview_draft(spec, settings, job.progress)[1]


def preview_draft(
    spec: DraftSpec, settings: Settings, progress: Progress = ignore_progress
) -> tuple[LogSummary, DraftEstimate | None]:
    """Return what was understood of the logs and, if there is a model, the estimate. Nothing is sent."""
    require_prices(spec, [spec.model])
    check_option_models(spec.model_options, [spec.model])
    with open_logs(
        spec.logs, spec.group_by, layout=spec.layout, redact=spec.redact, progress=progress
    ) as logs:
        if not spec.model:
            return logs.summary, None
        return logs.summary, estimate(spec, spec.model, settings, _excerpts(spec, logs, progress))


def _excerpts(spec: DraftSpec, logs: Logs, progress: Progress) -> list[SourceExcerpt]:
    if excerpts := draw_excerpts(logs, spec.wanted_from_model * TRIES_PER_QUESTION, spec.seed, progress):
        return excerpts
    raise InputError("The people in these logs say too little for a model to ask about.")


def check_output(spec: DraftSpec) -> None:
    """Refuse, before any work, an output that cannot be written or would replace the user's own file."""
    output = spec.output
    if output.is_dir() or output.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        raise InputError(f"The output {output} must be a file whose name ends in .jsonl.")
    if output.resolve() == spec.logs.resolve():
        raise InputError(f"The output {output} is the logs themselves. Choose another name.")
    if output.exists() and output.stat().st_size and not is_draft(output):
        raise InputError(f"{output} exists and is no draft, so it is not replaced. Choose another name.")
    if is_draft(output) and not is_as_drafted(output):
        raise InputError(
            f"{output} may have been reviewed or edited, so it is not replaced. Choose another name."
        )
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror or error}.") from None


class Drafting:
    """Makes one draft from logs that are open."""

    def __init__(self, spec: DraftSpec, logs: Logs, work: Work, progress: Progress) -> None:
        self._spec, self._logs, self._work, self._progress = spec, logs, work, progress
        self._languages = PlantingLanguages(logs.people() if spec.planted_each else (), progress)

    def run(self, home: Path) -> DraftResult:
        spec = self._spec
        self._languages.require_some()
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
                if real_ids := self._logs.real_ids:
                    histories.seek(0)
                    digest = hashlib.file_digest(histories, "sha256").hexdigest()
                    header.details.append(save_people(home, digest, real_ids))
                    files = (spec.logs, people_file(home, header.details), spec.output)
                    update_job(self._work.db, self._work.id, files=[str(f.resolve()) for f in files if f])
                questions.seek(0)
                histories.seek(0)
                check_output(spec)  # It may have been edited meanwhile.
                if not (reviewed := has_decisions(spec.output)):
                    write_draft(spec.output, header, questions, histories)
        except OSError as error:
            resuming = f" {_HOW_TO_RESUME}" if spec.model else ""
            raise InputError(f"Cannot write {spec.output}: {error.strerror or error}.{resuming}") from None
        costs = [usage.cost_usd for usage in self._work.usage]
        return DraftResult(
            spec.output,
            self._logs.summary,
            counts["people"],
            {name: counts[name] for name in CATEGORIES if counts[name]},
            header.notes,
            {str(reason): count for reason, count in written.dropped.most_common()},
            [_KEPT_FOR_REVIEW] if reviewed else self._warnings(counts, written),
            sum(usage.calls for usage in self._work.usage),
            sum(usage.cached_calls for usage in self._work.usage),
            None if None in costs else sum(filter(None, costs)),
        )

    def _write(self, model: str) -> WrittenQuestions:
        excerpts = _excerpts(self._spec, self._logs, self._progress)
        gateway = self._work.gateway(saving=True)
        gateway.check(model)
        pool = ThreadPoolExecutor(self._spec.workers)
        try:
            writer = QuestionWriter(self._logs, gateway.client("draft", phase="answer"), model, pool)
            return writer.write(excerpts, self._spec.wanted_from_model, self._progress)
        except Cancelled:
            raise Cancelled(f"The draft was cancelled. {_HOW_TO_RESUME}") from None
        except Halt as halt:
            raise type(halt)(f"The draft was not finished. {halt} {_HOW_TO_RESUME}") from None
        finally:
            pool.shutdown(cancel_futures=True)  # It waits for the calls in flight, which are paid for.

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
            language = self._languages.by_person.get(history.id)
            sessions, planted = planter.plant(history, each, language) if language else (history.sessions, [])
            if questions := [*by_person[history.id], *planted]:
                write_history(history_line(history.id, sessions, self._logs.segments[history.id]))
                write_question(b"".join(map(question_line, questions)))
                counts.update(name for question in questions for name in (question.category, question.origin))
                counts["people"] += 1
                counts["characters"] += _characters(sessions)
                counts["real characters"] += _characters(history.sessions)
            self._progress("Planting facts" if each else "Saving histories", done, len(people))
        if not counts["people"]:
            raise InputError("No message in these logs is a user's, so there is nobody to plant facts for.")
        return counts

    def _header(self, counts: Counter[str], written: WrittenQuestions) -> Header:
        spec, origins, details = self._spec, [], []
        if counts["planted"]:
            origins.append(
                f"{counts['planted']:,} are about invented facts, planted by membench {__version__} "
                f"from model-written {self._languages.named} templates (seed {spec.seed})"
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
        warnings += self._languages.warnings()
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
