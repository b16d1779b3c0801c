"""Reads lists of questions whose gold answer is known to be faulty."""

import re
from dataclasses import dataclass
from pathlib import Path

from membench.benchmarks.downloading.downloads import fetch
from membench.benchmarks.downloading.sources import existing
from membench.benchmarks.protocol import Benchmark, Dataset
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records, sha256_of
from membench.errors import InputError
from membench.records import Progress, ignore_progress

PINNED = "pinned"
_ID = ("question_id", "id")
_REASON = ("reason", "reasoning", "note")
_AUDIT_ID = re.compile(r"locomo_(\d+)_qa(\d+)")  # Conversation and question, both counted from 0.
_CITATION_ONLY = "WRONG_CITATION"  # The gold answer itself is right.


@dataclass(frozen=True)
class Errata:
    faults: dict[str, str]  # What is wrong, by question id.
    source: str
    sha256: str


def load_errata(
    benchmark: Benchmark, dataset: Dataset, source: str, home: Path, progress: Progress = ignore_progress
) -> Errata:
    """Read a list of faulty questions. `source` is a file's path, or "pinned" for the benchmark's own."""
    if source != PINNED:
        path = existing(source)
    elif benchmark.errata:
        path = fetch(benchmark.errata, home, progress)
    else:
        raise InputError(f"The benchmark {benchmark.name} has no published errata. Give a file of your own.")
    cases = dict.fromkeys(ref.case for ref in dataset.questions)
    texts = {question.id: question.text for case in cases for question in dataset.questions_of(case)}
    faults = {}
    for entry in read_records(path, (*_ID, *_REASON)):
        if isinstance(entry.value, str):
            entry = Record({_ID[0]: entry.value}, entry.where)
        question = _question_id(entry, list(cases), texts)
        if entry.text("error_type", default="") != _CITATION_ONLY:
            faults[question] = _describe(entry)
    sha256 = sha256_of(path)
    published = benchmark.errata if benchmark.errata and benchmark.errata.sha256 == sha256 else None
    return Errata(faults, published.url if published else path.name, sha256)


def _question_id(entry: Record, cases: list[str], texts: dict[str, str]) -> str:
    question = given = entry.text(*_ID).strip()
    if given not in texts and (match := _AUDIT_ID.fullmatch(given)) and int(match[1]) < len(cases):
        question = f"{cases[int(match[1])]}#{int(match[2])}"
    if question not in texts:
        raise entry.error(f"the data has no question {given[:60]!r}. Are these the errata of another file?")
    # Ids that count positions would flag the wrong questions in a reordered copy of the data.
    if entry.text("question", default=texts[question]).split() != texts[question].split():
        raise entry.error(f"the data's question {question} reads differently: {texts[question][:80]!r}.")
    return question


def _describe(entry: Record) -> str:
    kind = entry.text("error_type", default="").replace("_", " ").capitalize()
    reason = ": ".join(filter(None, [kind, entry.text(*_REASON, default="")])) or "Listed as faulty."
    better = entry.text("correct_answer", default="")
    return f"{reason} Suggested answer: {better}" if better else reason
