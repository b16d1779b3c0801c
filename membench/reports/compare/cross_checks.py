"""Checks that a scorecard's redundant fields agree: a score and its text, a hash and its prompt."""

import math
from collections import defaultdict
from collections.abc import Iterator

from membench.benchmarks.locomo import LocomoRules
from membench.benchmarks.protocol import Benchmark
from membench.records import Question
from membench.reports.analysis.figures import known_benchmark, sha256
from membench.reports.analysis.usage import own_cost, own_list_cost
from membench.reports.compare import spec_checks
from membench.reports.compare.conditions import fails_verification
from membench.reports.compare.releases import made_earlier
from membench.reports.data.scorecard_file import row_label
from membench.reports.model import PhaseUsage, QuestionResult, Scorecard
from membench.scoring.judge import CORRECT_FROM
from membench.scoring.own_answers import score_own_answer
from membench.scoring.prompts import LENIENT_PROMPT
from membench.scoring.retrieval import ranking_scores
from membench.scoring.rules import Rules
from membench.scoring.text import locomo_f1
from membench.store.plan import edited_golds


def contradictions(card: Scorecard) -> Iterator[str]:
    benchmark = known_benchmark(card.disclosure.dataset.name)
    yield from _in_disclosure(card, benchmark)
    yield from spec_checks.contradictions(card, benchmark)
    yield from (f"systems[{name}].{problem}" for name, problem in cost_contradictions(card))
    first: dict[str, QuestionResult] = {}
    judges = {judging.pass_number: judging.identity for judging in card.disclosure.judges}
    bound = {system.name for system in card.systems if not (system.exempt or card.disclosure.fill_context)}
    agentic = card.disclosure.agentic  # Each of its searches may give k.
    golds = edited_golds(card.disclosure.gold_edits)
    for row in card.questions:
        problems = [
            *_against_twin(row, first.setdefault(row.id, row)),
            *_in_verdicts(row, judges, card.disclosure.judged_headline),
            *_in_scores(row, card, benchmark),
            *_in_row(row, card),
        ]
        if golds.get(row.id, row.gold) != row.gold:
            problems.append("gold: it is not as the disclosed edits leave it")
        if row.system in bound and not agentic and len(row.retrieved) > (card.disclosure.k or math.inf):
            problems.append(f"retrieved: {len(row.retrieved)} hits, though k is {card.disclosure.k}")
        yield from (f"{row_label(row)}.{problem}" for problem in problems)


def cost_contradictions(card: Scorecard) -> Iterator[tuple[str, str]]:
    """Yield a system's name and a problem, for each stated cost that its own parts contradict."""
    in_rows: defaultdict[str, float] = defaultdict(float)
    for row in card.questions:
        in_rows[row.system] += row.cost_usd or 0
    for system in card.systems:
        problems = [
            f"usage.{phase}.{each}" for phase, used in system.usage.items() for each in _in_phase(used)
        ]
        spent = system.cost_usd
        if "usage" in system.model_fields_set:
            totals = {"cost_usd": own_cost(system.usage), "list_cost_usd": own_list_cost(system.usage)}
            problems += [
                f"{name}: it is not the sum of its phases"
                for name, total in totals.items()
                if name in system.model_fields_set and not _close(getattr(system, name), total)
            ]
            spent = system.usage.get("answer", PhaseUsage()).known_cost_usd
        # Failed calls and a system's own calls are in no row, so the rows may cost less.
        if spent is not None and card.run.kind != "answers" and _exceeds(in_rows[system.name], spent):
            problems.append(
                f"cost_usd: stated {spent:g}, but its question rows alone cost {in_rows[system.name]:g}"
            )
        yield from ((system.name, problem) for problem in problems)


def _in_phase(used: PhaseUsage) -> Iterator[str]:
    known = None if used.hidden or used.unpriced_calls else used.known_cost_usd
    if "known_cost_usd" in used.model_fields_set and not _close(used.cost_usd, known):
        yield f"cost_usd: stated {used.cost_usd}, but its calls give {known}"
    if used.metered_list_usd is not None and _exceeds(
        used.known_cost_usd, used.metered_list_usd + used.unlisted_usd
    ):
        yield "metered_list_usd: it is less than what was spent"
    if used.cached_calls or used.discounted_tokens:
        if used.list_cost_usd is not None and (
            known is None or _exceeds(known, used.list_cost_usd + used.unlisted_usd)
        ):
            yield "list_cost_usd: it is less than what was spent"
    elif used.list_cost_usd is not None and not _close(used.list_cost_usd + used.unlisted_usd, used.cost_usd):
        yield "list_cost_usd: nothing was cached, yet it is not what was spent"


def _in_row(row: QuestionResult, card: Scorecard) -> Iterator[str]:
    if row.repeat >= card.disclosure.repeats and "repeats" in card.disclosure.model_fields_set:
        yield f"repeat: the run has only {card.disclosure.repeats}"
    if row.category not in card.disclosure.categories:
        yield f"category: {row.category} is not among the disclosed categories"
    if row.status != "error" and (row.error_phase or row.error) and row.outcome != "unjudged":
        yield f"status: stated {row.status}, though it has an error"


def _in_disclosure(card: Scorecard, benchmark: Benchmark | None) -> Iterator[str]:
    disclosure = card.disclosure
    if fails_verification(card):
        yield "disclosure.narrowed: it was exported from a file that fails verification"
    for name, prompt in disclosure.prompts.items():
        if sha256(prompt.text) != prompt.sha256:
            yield f"disclosure.prompts.{name}: the text does not have the stated SHA-256"
    for judging in disclosure.judges:
        for name, digest in judging.prompts.items():
            disclosed = disclosure.prompts.get(f"judge/{judging.pass_number}/{name}")
            if disclosed is None or disclosed.sha256 != digest:
                yield f"disclosure.judges: the prompt {name} of pass {judging.pass_number} is not disclosed"
        if (
            judging.own_prompt
            and judging.prompts
            and sha256(judging.own_prompt) not in judging.prompts.values()
        ):
            yield f"disclosure.judges: pass {judging.pass_number} did not use its own_prompt"
        if (
            judging.style != "lenient"
            and not judging.own_prompt
            and sha256(LENIENT_PROMPT) in judging.prompts.values()
        ):
            yield f"disclosure.judges: pass {judging.pass_number} used the lenient prompt"
        if (
            judging.source != "judge"
            and judging.prompts
            and judging.endpoint
            and "SHA-256" not in judging.endpoint
        ):
            yield f"disclosure.judges: pass {judging.pass_number} has prompts, so it was not imported"
    if benchmark and benchmark.smoke and not disclosure.smoke:
        yield f"disclosure.smoke: results on {benchmark.name} are never more than a smoke test"


def _against_twin(row: QuestionResult, twin: QuestionResult) -> Iterator[str]:
    """Yield the facts of a question on which two systems' rows disagree."""
    for name in ("case", "category", "segments", "question", "gold", "evidence", "unanswerable", "erratum"):
        if getattr(row, name) != getattr(twin, name):
            yield f"{name}: the row of {twin.system} says otherwise"


def _in_verdicts(row: QuestionResult, judges: dict[int, str], graded_by: str) -> Iterator[str]:
    for verdict in row.verdicts:
        number, grade = verdict.pass_number, verdict.scores.get(graded_by)
        if verdict.judge != judges[number]:
            yield f"verdicts: pass {number} was judged by {judges[number]}, not {verdict.judge}"
        if grade is not None and (grade >= CORRECT_FROM) != (verdict.verdict == "correct"):
            yield f"verdicts: a {graded_by} of {grade} is not {verdict.verdict}"


def _in_scores(row: QuestionResult, card: Scorecard, benchmark: Benchmark | None) -> Iterator[str]:
    """Recompute the scores that follow from a row's answer, gold, evidence and hits, and yield misfits."""
    fresh: dict[str, float] = {}
    if row.granularity == "turn" and row.evidence and all(len(hit) <= 1 for hit in row.retrieved):
        turns = ["".join(hit) for hit in row.retrieved]  # A hit that earned nothing names no turn.
        held_to_k = card.disclosure.fill_context and not card.system(row.system).exempt
        fresh = ranking_scores(
            set(row.evidence), turns[: card.disclosure.k if held_to_k else None], len(turns)
        )
        del fresh["ndcg_at_k"]  # Its ideal depends on how many hits were asked for.
        if held_to_k and row.hits_cut:  # Recall also covers those of the first k hits that did not fit.
            fresh = {}
        found = len(set(row.evidence) & set(turns))
        if row.evidence_found not in (None, found):
            yield f"evidence_found: stated {row.evidence_found:g}, recomputed {found}"
    if benchmark and "f1" in row.scores and row.answer is not None:
        question = Question(row.id, row.question, row.category, row.gold, unanswerable=row.unanswerable)
        try:
            scores = _answer_scores(benchmark.rules, question, row.answer, row, card)
        except KeyError:
            return  # These rules need more of a question than a scorecard holds.
        if made_earlier(card):
            scores.pop("lexical_match", None)  # Its words were split otherwise.
            if "f1" in scores and not isinstance(benchmark.rules, LocomoRules):
                earlier = _answer_scores(_EarlierF1(), question, row.answer, row, card)
                scores |= {"f1": earlier["f1"]} if _close(row.scores["f1"], earlier["f1"]) else {}
        fresh |= scores
    for name, value in fresh.items():
        if name in row.scores and not _close(row.scores[name], value):
            yield f"scores.{name}: stated {row.scores[name]}, recomputed {value}"


def _answer_scores(
    rules: Rules, question: Question, answer: str, row: QuestionResult, card: Scorecard
) -> dict[str, float]:
    if (row.leaks or row.hits_cut) and card.system(row.system).answers_itself:
        budget = card.disclosure.context_tokens or 0
        return score_own_answer(rules, question, answer, budget, leaked=bool(row.leaks))
    return rules.score_answer(question, answer)


class _EarlierF1(Rules):
    """Before 0.3, every F1 was LoCoMo's for a single-hop question. Stored rows keep theirs."""

    def score_answer(self, question: Question, answer: str) -> dict[str, float]:
        return {"f1": locomo_f1(answer, question.gold, category=4)}


def _exceeds(amount: float, other: float) -> bool:
    return amount > other and not _close(amount, other)


def _close(stated: float | None, fresh: float | None) -> bool:
    if stated is None or fresh is None:
        return stated is fresh
    return math.isclose(stated, fresh, abs_tol=1e-9)
