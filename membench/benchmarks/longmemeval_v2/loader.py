"""Reads LongMemEval-V2's three files. Questions with the same haystack make one case."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from membench.benchmarks.downloading.downloads import fetch
from membench.benchmarks.downloading.sources import locate
from membench.benchmarks.longmemeval_v2.checks import parse_check
from membench.benchmarks.longmemeval_v2.trajectories import TrajectoryFile, as_session
from membench.benchmarks.protocol import DataRequest, Download, Identity, QuestionRef
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_entries, read_records, sha256_of, sha256_of_all
from membench.benchmarks.reading.mending import one_of
from membench.errors import InputError
from membench.records import Case, Question

REVISION = "f152293e235517d504809563c833d7190b8c713b"
LICENCE = "Apache-2.0"
DOMAINS = ("web", "enterprise")
TYPES = (
    "static-environment",
    "dynamic-environment",
    "procedure",
    "errors-gotchas",
    "static-environment-abs",
    "dynamic-environment-abs",
    "procedure-abs",
)
_HAYSTACK_SHA256 = {
    "small": "9b5301defb23a088a5f06e45ff8d5f35e569d78305a66d492046a9fff9b46593",
    "medium": "4756d5126347f0d18f045bb6c47b08cb3b23e9db24386cc48a9b2879e7969b59",
}
TIERS = tuple(_HAYSTACK_SHA256)
_FOLDER = "longmemeval-v2/"


def downloads(tier: str | None) -> list[Download]:
    """Return the three downloads of a tier: the questions, the haystacks and the trajectories."""
    tier = tier or TIERS[0]
    files = (
        ("questions.jsonl", "0a3ae5ebea938c24d7800e1e0b0828e08ae1646f939a53853b2b8cdc08e292b7", None),
        (f"haystacks/lme_v2_{tier}.json", _HAYSTACK_SHA256[tier], None),
        (
            "trajectories.jsonl",
            "363cec9a8e87aa8d9101ce4e600aadbf7031d674056ebe4f969e8424abc5f3c6",
            1_195_604_539,
        ),
    )
    root = f"https://huggingface.co/datasets/xiaowu0162/longmemeval-v2/resolve/{REVISION}"
    return [Download(f"{root}/{name}", _FOLDER + name, sha256, size) for name, sha256, size in files]


class V2Dataset:
    """LongMemEval-V2's data. The questions alone can score answers; a system run needs all three files."""

    def __init__(self, request: DataRequest) -> None:
        tier = request.variant or TIERS[0]
        files = _files(request, tier)
        questions_file, haystack_file, trajectory_file = files
        entries = list(read_records(questions_file))
        self._missing = [file for file in files if not file.is_file()]
        self._split_pages = request.options["pages"] == "split"
        self._trajectories = None
        if not self._missing:
            pinned = sha256_of(trajectory_file) == downloads(tier)[-1].sha256
            self._trajectories = TrajectoryFile(trajectory_file, request.progress, pinned=pinned)
        haystacks = dict(read_entries(haystack_file)) if haystack_file.is_file() else None

        self._cases: dict[str, tuple[tuple[str, ...], list[Question]]] = {}
        names: dict[tuple[str, tuple[str, ...]], str] = {}
        numbers: Counter[str] = Counter()
        refs: dict[str, QuestionRef] = {}
        images = 0
        for entry in entries:
            question = _question(entry)
            domain = one_of(entry.child("domain"), entry.text("domain"), DOMAINS)
            if request.options["domain"] not in {"all", domain}:
                continue
            if question.id in refs:
                raise entry.error(f"an earlier question has the id {question.id!r} too.")
            if haystacks is not None and question.id not in haystacks:
                raise entry.error(f"the question {question.id!r} has no haystack in {haystack_file}.")
            haystack = self._haystack(haystacks[question.id]) if haystacks else ()
            if (domain, haystack) not in names:
                numbers[domain] += 1
                names[domain, haystack] = f"{domain}-{numbers[domain]}"
            case_id = names[domain, haystack]
            self._cases.setdefault(case_id, (haystack, []))[1].append(question)
            refs[question.id] = QuestionRef(question.id, case_id, question.category)
            images += entry.has("image")
        if not refs:
            raise InputError(f"{questions_file} holds no questions (domain: {request.options['domain']}).")
        self.questions: Sequence[QuestionRef] = list(refs.values())
        self.identity = _identify(request, tier, files, images)

    def questions_of(self, case_id: str) -> list[Question]:
        return list(self._cases[case_id][1])

    def case(self, case_id: str) -> Case:
        if self._trajectories is None:
            raise InputError(
                f"There is no file at {' or '.join(map(str, self._missing))}. The questions alone serve "
                "`membench score`; for a run, get the rest with `membench fetch longmemeval-v2`."
            )
        haystack = self._cases[case_id][0]
        sessions = [
            as_session(trajectory, name, split_pages=self._split_pages)
            for name, trajectory in zip(haystack, self._trajectories.read(haystack), strict=True)
        ]
        return Case(case_id, sessions, self.questions_of(case_id))

    def _haystack(self, listed: Record) -> tuple[str, ...]:
        ids = tuple(dict.fromkeys(name.as_text().strip() for name in listed.elements()))
        if not ids:
            raise listed.error("the haystack is empty.")
        if self._trajectories and (unknown := [name for name in ids if name not in self._trajectories.ids]):
            raise listed.error(f"the trajectory {unknown[0]!r} is not in trajectories.jsonl.")
        return ids


def _files(request: DataRequest, tier: str) -> list[Path]:
    if request.data is None:
        return [fetch(file, request.home, request.progress) for file in downloads(tier)]
    path = locate(request)
    folder = path if path.is_dir() else path.parent
    files = [folder / file.path.removeprefix(_FOLDER) for file in downloads(tier)]
    return files if path.is_dir() or path in files else [path, *files[1:]]


def _identify(request: DataRequest, tier: str, files: list[Path], images: int) -> Identity:
    present = [file for file in files if file.is_file()]
    pinned = list(map(sha256_of, present)) == [file.sha256 for file in downloads(tier)]
    notes = [f"Text only: no screenshot is shown. Questions asked without their image: {images:,}."]
    one_domain = request.options["domain"] != "all"
    if one_domain:
        notes.append(f"Only the {request.options['domain']} domain was asked.")
    return Identity(
        name="longmemeval-v2",
        variant=tier,
        revision=REVISION if pinned else None,
        sha256=sha256_of_all(present),
        pinned=pinned,
        licence=LICENCE,
        differs_from_pin=one_domain or not pinned,
        options=dict(request.options),
        notes=tuple(notes),
    )


def _question(entry: Record) -> Question:
    function = entry.text("eval_function")
    try:
        parse_check(function)
    except ValueError as error:
        raise entry.error(f"{error}.") from None
    category = one_of(entry.child("question_type"), entry.text("question_type"), TYPES)
    return Question(
        id=entry.text("id").strip(),
        text=entry.text("question").strip(),
        category=category,
        gold=entry.text("answer").strip(),
        unanswerable=category.endswith("-abs"),
        details={"eval_function": function},
    )
