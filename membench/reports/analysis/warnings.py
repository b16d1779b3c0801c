"""Works out a scorecard's coverage, and the warnings to read before trusting it."""

from collections.abc import Iterator, Sequence

from membench.reports.model import Counts, Coverage, Disclosure, Scorecard, System
from membench.reports.wording import counted, listed, percent
from membench.scoring.statistics import FEW_CLUSTERS
from membench.store.plan import RunPlan

MOST_OF_THE_HISTORY = 0.5
BLIND_SCORES_WELL = 0.25
MANY_FAILURES = 0.05
TOO_MANY_FAILURES = 0.25
LONGER_ANSWERS = 3
_UNSETTLED = {"error": "error", "unjudged": "unjudged answer", "pending": "pending question"}


def coverage(plan: Disclosure | RunPlan, state: str, counts: Sequence[Counts]) -> tuple[Coverage, list[str]]:
    reasons = list(plan.narrowed)
    if plan.dataset.differs_from_pin:
        reasons.append("the data differs from the benchmark's pinned file")
    if state != "finished":
        reasons.append(f"the run is not finished ({state})")
    for outcome, noun in _UNSETTLED.items():
        if total := sum(getattr(each, outcome) for each in counts):
            reasons.append(counted(total, noun))
    if plan.smoke:
        return "smoke", ["the bundled demo shows that things work, not which system is best", *reasons]
    return ("partial" if reasons else "complete"), reasons


def qualified_verdict(card: Scorecard) -> str:
    """The verdict is quoted without its warnings, so it carries those that void it."""
    if not card.headline.ranking:
        return card.headline.sentence
    doubts = ["the judge failed its report card"] if _judge_failed(card) else []
    leader = card.system(card.headline.ranking[0])
    if missing := _missing_verdicts(leader, TOO_MANY_FAILURES):
        doubts.append(missing)
    if any(score >= _share_right(card, leader) for score in _blind_high_scores(card).values()):
        doubts.append("a control with no memory does at least as well")
    return (f"Do not rely on this: {listed(doubts)}. " if doubts else "") + card.headline.sentence


def warnings(card: Scorecard) -> list[str]:
    """The gravest come first, because a page shows only the first few."""
    return [
        *_about_validity(card),
        *_about_certainty(card),
        *_about_fairness(card),
        *(warning for system in card.systems for warning in _about_system(card, system)),
        *_about_judge(card),
    ]


def _judge_failed(card: Scorecard) -> bool:
    return card.judging is not None and (card.judging.report_card or {}).get("result") == "fail"


def _share_right(card: Scorecard, system: System) -> float:
    score = system.metrics.get("accuracy" if card.judged else "found_rate")
    return score.value if score else 0.0


def _blind_high_scores(card: Scorecard) -> dict[str, float]:
    blind = (system for system in card.systems if system.role == "control" and not system.exempt)
    return {s.name: score for s in blind if (score := _share_right(card, s)) >= BLIND_SCORES_WELL}


def _missing_verdicts(system: System, share: float) -> str | None:
    failures, selected = system.counts.error + system.counts.unjudged, system.counts.selected
    if failures and failures >= share * selected:
        return f"{system.name} has no verdict for {failures:,} of {counted(selected, 'question')}"
    return None


def _about_validity(card: Scorecard) -> Iterator[str]:
    if card.judging and _judge_failed(card):
        yield f"The judge {card.judging.identity} failed its report card, so these verdicts are unreliable."
    unjudged = sum(system.counts.unjudged for system in card.systems)
    answers = unjudged + sum(system.counts.correct + system.counts.wrong for system in card.systems)
    if unjudged and unjudged >= TOO_MANY_FAILURES * answers:
        yield (
            f"The judge gave no verdict on {unjudged:,} of {counted(answers, 'answer')}. "
            "If its replies were unclear, judge again with a stronger model."
        )
    for name, score in _blind_high_scores(card).items():
        yield (
            f"The control {name} scores {percent(score)} with no memory at all: "
            "the questions can be guessed or declined, or the judge is too lenient."
        )


def _about_certainty(card: Scorecard) -> Iterator[str]:
    headline = card.headline
    scores = [system.metrics[headline.metric] for system in card.systems if headline.metric in system.metrics]
    clusters = max((score.clusters for score in scores), default=0)
    if clusters == 1:
        yield (
            "Too few clusters: all questions come from one conversation, so the intervals treat questions "
            "as independent and say nothing about other conversations."
        )
    elif 1 < clusters < FEW_CLUSTERS:
        yield f"Too few clusters: with only {clusters} conversations, the intervals are wide and approximate."
    if headline.winner and (rivals := _could_overtake(card, card.system(headline.winner))):
        yield f"The questions without a score could still put {listed(rivals)} ahead of {headline.winner}."
    sign = -1 if headline.lower_is_better else 1
    spreads = {name: spread.values for name in headline.ranking if (spread := card.system(name).spread)}
    leaders = {
        max(spreads, key=lambda name: sign * spreads[name][repeat])
        for repeat in next(iter(spreads.values()), {})
        if all(repeat in values for values in spreads.values())
    }
    if len(leaders) > 1:
        yield f"The leader changes between repeats: {listed(sorted(leaders))} each led at least one."
    if card.without_errata and card.without_errata.winner != headline.winner:
        yield f"The verdict changes without the known faulty golds. {card.without_errata.sentence}"


def _could_overtake(card: Scorecard, winner: System) -> list[str]:
    name, sign = card.headline.metric, -1 if card.headline.lower_is_better else 1
    worst = winner.bounds.worst if winner.bounds else winner.metrics[name].value
    return [
        rival.name
        for rival in map(card.system, card.headline.ranking[1:])
        if sign * (rival.bounds.best if rival.bounds else rival.metrics[name].value) > sign * worst
    ]


def _about_fairness(card: Scorecard) -> Iterator[str]:
    contenders = [system for system in card.systems if system.role == "contender"]
    if len({system.granularity for system in contenders} - {None}) > 1:
        levels = ", ".join(f"{s.name}: {s.granularity}" for s in contenders if s.granularity)
        yield f"Granularity differs ({levels}). Compare recall only at the same level, beside context size."
    if card.run.kind != "answers" and (own := [s.name for s in contenders if s.answers_itself]):
        yield f"The shared reader, k and context budget do not bind what answers itself: {listed(own)}."
    if (card.disclosure.reader or {}).get("mode") == "agentic":
        yield (
            "The reader may search several times, so retrieval scores can cover more than k hits. "
            "They do not compare with those of a single search."
        )
    if card.disclosure.outcome_basis == "lexical":
        yield (
            "Found and missed are decided by lexical match, which misses every reworded answer. "
            "Add a judge model before choosing a system."
        )
    lengths = {s.name: s.answer_words.mean for s in contenders if s.answer_words and card.judged}
    if lengths and max(lengths.values()) > LONGER_ANSWERS * max(min(lengths.values()), 5):
        longest = max(lengths, key=lengths.__getitem__)
        yield f"{longest} gives much longer answers ({lengths[longest]:.0f} words), which can sway a judge."


def _about_system(card: Scorecard, system: System) -> Iterator[str]:
    share = system.metrics.get("history_share")
    if share and not system.exempt and share.value >= MOST_OF_THE_HISTORY:
        yield (
            f"k={card.disclosure.k} covers most of the history: {system.name} retrieves "
            f"{percent(share.value)} of it, so its search is barely tested. Lower k."
        )
    if missing := _missing_verdicts(system, MANY_FAILURES):
        yield f"{missing} (errors or unjudged), so its score may be biased. Resume the run to retry them."
    if system.truncated_replies:
        yield f"{system.name}: the reader ran out of tokens on {counted(system.truncated_replies, 'answer')}."
    yield from (f"{system.name}: {warning}" for warning in system.warnings)


def _about_judge(card: Scorecard) -> Iterator[str]:
    if card.disclosure.overrides:
        yield f"The user overrode {counted(card.disclosure.overrides, 'outcome')} by hand."
    if len({result.winner for result in card.passes if result.whole}) > 1:
        verdicts = (f"pass {r.pass_number}: {r.winner or 'no winner'}" for r in card.passes if r.whole)
        yield f"The winner changes with the judging pass ({'; '.join(verdicts)})."
    for result in card.passes:
        if not result.whole and result.pass_number != card.run.pass_number:
            yield f"Judging pass {result.pass_number} is incomplete, so none of its verdicts are used."
    judging = card.judging
    if judging is None or judging.source != "judge":
        return
    if (reader := (card.disclosure.reader or {}).get("model")) in judging.models:
        yield f"The judge is the reader's own model ({reader}), and may favour its own answers."
    manner = (judging.models, judging.style, judging.double_check, judging.prompts)
    tries = [j for j in card.disclosure.judges if (j.models, j.style, j.double_check, j.prompts) == manner]
    if len(tries) > 1:
        yield (
            f"The same judge has been through this run {len(tries)} times. The headline is the newest "
            "whole pass, whatever it says; see the other passes beside it."
        )
    if judging.style == "lenient":
        yield "The judge is lenient: it accepts vague answers that a strict judge would reject."
    if judging.report_card is None:
        yield f"The judge {judging.identity} has never been tested. Test it with `membench report-card`."
    elif _judge_failed(card):
        return  # That warning leads the list.
    elif judging.report_card.get("result") != "pass":
        yield f"The report card of the judge {judging.identity} was inconclusive. Test it again."
    elif judging.failed_report_cards:
        failed = counted(judging.failed_report_cards, "earlier one")
        yield f"The judge {judging.identity} passed its latest report card, but failed {failed}."
