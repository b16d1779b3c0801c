"""Checks that a scorecard's redundant fields agree: a score and its text, a hash and its prompt."""

import math
from collections.abc import Iterator

from membench.benchmarks.protocol import Benchmark
from membench.records import Question
from membench.reports.analysis.figures import known_benchmark, sha256
from membench.reports.analysis.usage import own_cost
from membench.reports.data.scorecard_file import row_label
from membench.reports.model import QuestionResult, Scorecard
from membench.scoring.judge import PASS_MARK
from membench.scoring.retrieval import ranking_scores


def contradictions(card: Scorecard) -> Iterator[str]:
    benchmark = known_benchmark(card.disclosure.dataset.name)
    yield from _in_disclosure(card, benchmark)
    for system in card.systems:
        if "usage" in system.model_fields_set and not _close(system.cost_usd, own_cost(system.usage)):
            yield f"systems[{system.name}].cost_usd: it is not the sum of its phases"
    first: dict[str, QuestionResult] = {}
    judges = {judging.pass_number: judging.identity for judging in card.disclosure.judges}
    bound = {system.name for system in card.systems if not system.exempt}
    agentic = (card.disclosure.reader or {}).get("mode") == "agentic"  # Each of its searches may give k.
    for row in card.questions:
        problems = [
            *_against_twin(row, first.setdefault(row.id, row)),
            *_in_verdicts(row, judges, card.disclosure.judged_headline),
            *_in_scores(row, benchmark),
        ]
        if row.system in bound and not agentic and len(row.retrieved) > (card.disclosure.k or math.inf):
            problems.append(f"retrieved: {len(row.retrieved)} hits, though k is {card.disclosure.k}")
        yield from (f"{row_label(row)}.{problem}" for problem in problems)


def _in_disclosure(card: Scorecard, benchmark: Benchmark | None) -> Iterator[str]:
    disclosure = card.disclosure
    for name, prompt in disclosure.prompts.items():
        if sha256(prompt.text) != prompt.sha256:
            yield f"disclosure.prompts.{name}: the text does not have the stated SHA-256"
    for judging in disclosure.judges:
        for name, digest in judging.prompts.items():
            disclosed = disclosure.prompts.get(f"judge/{judging.pass_number}/{name}")
            if disclosed is None or disclosed.sha256 != digest:
                yield f"disclosure.judges: the prompt {name} of pass {judging.pass_number} is not disclosed"
    bake_off = ("k", "context_tokens") if card.run.kind != "answers" else ()
    for name in ("limit", "seed", "repeats", *bake_off) if disclosure.spec else ():
        stated, asked = getattr(disclosure, name), (disclosure.spec or {}).get(name)
        if stated != asked:
            yield f"disclosure.{name}: stated {stated}, but the run's settings say {asked}"
    if benchmark and benchmark.smoke and not disclosure.smoke:
        yield f"disclosure.smoke: results on {benchmark.name} are never more than a smoke test"


def _against_twin(row: QuestionResult, twin: QuestionResult) -> Iterator[str]:
    for name in ("case", "category", "question", "gold", "evidence", "unanswerable", "erratum"):
        if getattr(row, name) != getattr(twin, name):
            yield f"{name}: the row of {twin.system} says otherwise"


def _in_verdicts(row: QuestionResult, judges: dict[int, str], graded_by: str) -> Iterator[str]:
    for verdict in row.verdicts:
        number, grade = verdict.pass_number, verdict.scores.get(graded_by)
        if verdict.judge != judges[number]:
            yield f"verdicts: pass {number} was judged by {judges[number]}, not {verdict.judge}"
        if grade is not None and (grade >= PASS_MARK) != (verdict.verdict == "correct"):
            yield f"verdicts: a {graded_by} of {grade} is not {verdict.verdict}"


def _in_scores(row: QuestionResult, benchmark: Benchmark | None) -> Iterator[str]:
    """The scores that follow from a row's own answer, gold, evidence and hits."""
    fresh: dict[str, float] = {}
    if row.granularity == "turn" and row.evidence and all(len(hit) == 1 for hit in row.retrieved):
        turns = [hit[0] for hit in row.retrieved]
        fresh = ranking_scores(set(row.evidence), turns, len(turns))
        del fresh["ndcg_at_k"]  # Its ideal depends on how many hits were asked for.
        found = len(set(row.evidence) & set(turns))
        if row.evidence_found not in (None, found):
            yield f"evidence_found: stated {row.evidence_found:g}, recomputed {found}"
    if benchmark and "f1" in row.scores and row.answer is not None:
        question = Question(row.id, row.question, row.category, row.gold, unanswerable=row.unanswerable)
        try:
            fresh |= benchmark.rules.score_answer(question, row.answer)
        except KeyError:
            return  # These rules need more of a question than a scorecard holds.
    for name, value in fresh.items():
        if name in row.scores and not _close(row.scores[name], value):
            yield f"scores.{name}: stated {row.scores[name]}, recomputed {value}"


def _close(stated: float | None, fresh: float | None) -> bool:
    if stated is None or fresh is None:
        return stated is fresh
    return math.isclose(stated, fresh, abs_tol=1e-9)
