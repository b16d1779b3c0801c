"""LifeBench, first release: a year of ten invented people's phone records, in LoCoMo's layout."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import ClassVar

from membench.benchmarks.downloading.sources import locate
from membench.benchmarks.locomo import read_sessions
from membench.benchmarks.protocol import Benchmark, DataRequest, Dataset, Download, Identity
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records, sha256_of
from membench.benchmarks.reading.mending import Tally, one_of, unique_id
from membench.benchmarks.spool import spool
from membench.records import Case, Question
from membench.scoring.interface import Grade, Judge
from membench.scoring.prompts import JUDGE_PROMPTS, verdict_prompt
from membench.scoring.rules import Rules

REVISION = "37be8131b602001b2662b6d02c6eccadad099182"
LICENCE = "Apache-2.0"
DOWNLOAD = Download(
    url=f"https://raw.githubusercontent.com/1754955896/LifeBench/{REVISION}"
    "/life_bench_data/version1/locomo_format/our_en.json",
    path="lifebench/our_en.json",
    sha256="9f10d933a313e9c7af9a9882888c055915dcc63968d4fc642bcc50fccaf49330",
)
# 2 and 3 agree with the types in the authors' raw question files. Some harnesses swap them.
CATEGORY_IDS = {
    "information_extraction": "0",
    "multi_hop": "1",
    "nondeclarative": "2",
    "temporal_updating": "3",
    "unanswerable": "4",
}

_CATEGORIES = {number: name for name, number in CATEGORY_IDS.items()}
_LETTERS = re.compile(r"[A-E](?:, ?[A-E])*")
# `2025-05-19_agent_chat231_1` is a part of the record that evidence calls `agent_chat231`.
_TURN_ID = re.compile(r"\d{4}-\d\d-\d\d_(?P<part>(?P<record>.+?)(?:_\d+)?)")


class LifeBenchRules(Rules):
    judge_prompts: ClassVar[Mapping[str, str]] = {
        "default": verdict_prompt(
            "Decide whether a prediction gets the heart of a question right, given the gold answer.\n"
            "It passes if it does, even without minor points, sources or reasoning. Wording, formats, "
            "sensible rounding and correct extra detail do not matter.\n"
            "It fails if it gives a wrong date, number, person or place for a key fact, makes something up, "
            "stays general where something specific is asked for, or declines to answer."
        ),
        "choice": verdict_prompt(
            "The question below lists options, and the gold answer names the right ones by letter.\n"
            "The prediction passes if it picks exactly those, by letter or in words. Otherwise it fails."
        ),
        "unanswerable": JUDGE_PROMPTS["unanswerable"],
    }

    def sought_phrases(self, question: Question) -> list[str]:
        """Look for nothing where the gold answer is a choice's letter, which any text would contain."""
        return [] if _is_choice(question.gold) else [question.gold]

    def score_answer(self, question: Question, answer: str) -> dict[str, float]:
        return {} if _is_choice(question.gold) else super().score_answer(question, answer)

    def grade(self, question: Question, answer: str, judge: Judge) -> Grade:
        if not _is_choice(question.gold):
            return super().grade(question, answer, judge)
        right = judge.verdict("choice", question=question.text, gold=question.gold, prediction=answer)
        return Grade(float(right))


def _is_choice(gold: str) -> bool:
    return bool(_LETTERS.fullmatch(gold))


def open_lifebench(request: DataRequest) -> Dataset:
    path = locate(request, DOWNLOAD)
    sha256 = sha256_of(path)
    pinned = sha256 == DOWNLOAD.sha256
    revision = REVISION if pinned else None
    identity = Identity("lifebench", None, revision, sha256, pinned, LICENCE, differs_from_pin=not pinned)
    tally = Tally()
    return spool(request, identity, lambda: (_case(each, tally) for each in read_records(path)), tally.noted)


def _case(record: Record, tally: Tally) -> Case:
    person = record.text("sample_id").strip()
    sessions = read_sessions(record.child("conversation"), tally)
    taken: set[str] = set()
    turns_named: dict[str, list[str]] = defaultdict(list)
    for session in sessions:
        for turn in session["turns"]:
            given = turn["id"]
            turn["id"] = unique_id(given, taken)
            match = _TURN_ID.fullmatch(given)
            for name in {given, *(match.groups() if match else ())}:
                turns_named[name].append(turn["id"])
    questions = [
        _question(entry, f"{person}#{position}", turns_named, tally)
        for position, entry in enumerate(record.items("qa"))
    ]
    return Case(person, sessions, questions)


def _question(entry: Record, question_id: str, turns_named: dict[str, list[str]], tally: Tally) -> Question:
    if isinstance(entry.get("question_type"), list):
        raise entry.error("this is LifeBench 2.0, which cannot be read. Use the first release, our_en.json.")
    category = _CATEGORIES[one_of(entry, entry.text("category"), _CATEGORIES)]
    gold = entry.text("answer").strip()
    tally["Questions that list options in their own text, and so in the search query"] += _is_choice(gold)
    evidence = []
    for name in _evidence_names(entry):
        tally["Evidence entries that name no turn, dropped"] += name not in turns_named
        evidence += turns_named.get(name, [])
    return Question(
        id=question_id,
        text=entry.text("question").strip(),
        category=category,
        gold=gold,
        evidence=tuple(dict.fromkeys(evidence)),
        unanswerable=category == "unanswerable",
    )


def _evidence_names(entry: Record) -> Iterator[str]:
    for item in entry.items("evidence", required=False):
        if isinstance(item.value, dict):
            yield item.text("type", default="") + item.text("id")
        elif item.value is not None:
            yield item.as_text().strip()


BENCHMARK = Benchmark(
    name="lifebench",
    title="LifeBench",
    summary="A year of messages, calls, notes and health records; questions on facts, changes and habits.",
    size="10 people, 2,003 questions",
    licence=LICENCE,
    citation="Cheng et al. 2026, LifeBench: A Benchmark for Long-Horizon Multi-Source Memory",
    open=open_lifebench,
    rules=LifeBenchRules(),
    standard_questions=2003,
    categories=tuple(CATEGORY_IDS),
    category_ids=CATEGORY_IDS,
    downloads=lambda variant: (DOWNLOAD,),
)
