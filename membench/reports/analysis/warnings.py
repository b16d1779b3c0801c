"""Works out a scorecard's coverage, and the warnings to read before trusting it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from membench.benchmarks.protocol import DRAFTED, MULTIPLE_CHOICE, SPLIT_HISTORIES
from membench.outcomes.columns import ABSENT, UNJUDGED
from membench.outcomes.rows import Rows
from membench.reports.analysis.context_curve import order_warnings
from membench.reports.analysis.extensions import extension_warnings
from membench.reports.analysis.passes import across_passes
from membench.reports.analysis.race import coverage_reasons, race_warnings
from membench.reports.analysis.served_models import served_model_warnings
from membench.reports.costs import search_usage, settings_searched
from membench.reports.model import Counts, Coverage, Disclosure, Scorecard, System
from membench.reports.wording import counted, listed, percent
from membench.scoring.judge import ANSWERS_CUT
from membench.scoring.own_answers import RECITES
from membench.scoring.statistics import FEW_CLUSTERS
from membench.store.plan import ANSWER_FILE, DISCARDED, RunPlan, edited_golds

MOST_OF_THE_HISTORY = 0.5
BLIND_SCORES_WELL = 0.25
MANY_FAILURES = 0.05
TOO_MANY_FAILURES = 0.25
LONGER_ANSWERS = 3
SWEEP_PAYER = "This run is charged with the searches of"
SEPARATE_RUNS = "Latencies come from separate runs, whose machines, load and workers may differ."
FIRST_RELEASE = re.compile(r"0\.[01](?!\d)")
_TUNED = re.compile(r"(?:(\S+): )?(The defaults of (.+) were tuned on this benchmark.*)")
_TIMES = re.compile(r" \([\d,]+ times\)$")
_UNSETTLED = {"error": "error", "unjudged": "unjudged answer", "pending": "pending question"}


def coverage(
    plan: Disclosure | RunPlan, state: str, counts: Sequence[Counts], *, recording: bool
) -> tuple[Coverage, list[str]]:
    reasons = [*plan.narrowed, *coverage_reasons(plan.race)]
    if plan.dataset.differs_from_pin:
        reasons.append("the data differs from the benchmark's pinned file")
    if state != "finished":
        reasons.append(f"the run is not finished ({state})")
    for outcome, noun in _UNSETTLED.items():
        if total := sum(getattr(each, outcome) for each in counts):
            reasons.append(counted(total, noun))
    if recording:
        return "recording", ["an example with model-written replies, which ranks nothing", *reasons]
    if plan.smoke:
        return "smoke", ["the bundled demo shows that things work, not which system is best", *reasons]
    return ("partial" if reasons else "complete"), reasons


def doubts(card: Scorecard) -> list[str]:
    """What voids the verdict, gravest first."""
    if card.run.recording:
        return ["this is a recording with model-written replies"]
    if not card.headline.ranking:
        return []
    found = [f"the judge failed its {_failed_test(card)}"] if _judge_failed(card) else []
    leader = card.system(card.headline.ranking[0])
    if _lacks_verdicts(leader, TOO_MANY_FAILURES):
        found.append(_missing_verdicts([leader]))
    if any(score >= _share_right(card, leader) for score in _blind_high_scores(card).values()):
        found.append("a reference with no memory does at least as well")
    return found


def warnings(card: Scorecard, rows: Rows) -> list[str]:
    """One for each kind. Those that could change the decision come first, each with its remedy."""
    return [
        *_about_validity(card, rows),
        *(note for note in card.disclosure.notes if DISCARDED in note or ANSWER_FILE in note),
        *served_model_warnings(card),
        *_about_the_lead(card),
        *order_warnings(card, rows),
        *([_lexical_fallback(card)] if card.disclosure.outcome_basis == "lexical" else []),
        *_about_systems(card),
        *_caveats(card, rows),
    ]


def decisive_count(card: Scorecard, rows: Rows) -> int:
    """Return how many of the first warnings could change the decision. An import may prefix any warning."""
    caveats = (*_caveats(card, rows), SEPARATE_RUNS)  # A comparison's own caveats start with that one.
    return len(list(takewhile(lambda text: not text.endswith(caveats), card.warnings)))


def _caveats(card: Scorecard, rows: Rows) -> list[str]:
    """The warnings that say how to read the figures, or that the verdict already allows for."""
    return [
        *race_warnings(card),
        *extension_warnings(card.disclosure),
        *_needing_a_reader(card, rows),
        *_about_certainty(card),
        *_about_fairness(card),
        *_about_passes(card),
        *_about_judge(card),
    ]


def unchecked_by_first_release(cards: Sequence[Scorecard]) -> list[str]:
    """Recomputing cannot apply the rules that act while a run is made."""
    old = [
        card.run.id
        for card in cards
        if FIRST_RELEASE.match(card.disclosure.membench_version) and card.run.kind != "answers"
    ]
    unchecked = "did not check for leaks, false sources or recited histories, so those scores may be too high"
    return [f"membench 0.1.0, which made {listed(old)}, {unchecked}."] if old else []


def _judge_failed(card: Scorecard) -> bool:
    return card.judge_standing == "fail" or _failed_test(card) == "report card"


def _failed_test(card: Scorecard) -> str:
    return (
        "report card"
        if card.judging and (card.judging.report_card or {}).get("result") == "fail"
        else "check"
    )


def _share_right(card: Scorecard, system: System) -> float:
    rate = {"judge": "accuracy", "evidence": "found_rate", "lexical": "lexical_match"}
    score = system.metrics.get(rate[card.disclosure.outcome_basis])
    return score.value if score else 0.0


def _blind_high_scores(card: Scorecard) -> dict[str, float]:
    blind = (system for system in card.systems if system.role == "control" and not system.exempt)
    return {s.name: score for s in blind if (score := _share_right(card, s)) >= BLIND_SCORES_WELL}


def _lacks_verdicts(system: System, share: float) -> bool:
    failures = system.counts.error + system.counts.unjudged
    return failures > 0 and failures >= share * system.counts.selected


def _missing_verdicts(systems: Sequence[System]) -> str:
    first, *others = [(s.name, s.counts.error + s.counts.unjudged, s.counts.selected) for s in systems]
    opening = f"{first[0]} has no verdict for {first[1]:,} of {counted(first[2], 'question')}"
    return listed([opening, *(f"{name} for {failures:,}" for name, failures, _ in others)])


def _about_validity(card: Scorecard, rows: Rows) -> Iterator[str]:
    if leaks := [f"{s.name} ({counted(s.leaks, 'leak')})" for s in card.ranked_systems if s.leaks]:
        yield (
            f"Another user's memory was served by {listed(leaks)}. A system that leaks ranks last. "
            "Find the cause: `membench audit`."
        )
    for system, own in zip(rows.recorded.systems, rows.of_system, strict=True):
        if provoked := int(rows.provoked[own].sum()):
            yield (
                f"The reader or the judge failed on {counted(provoked, 'question')} of {system.name}, mostly "
                "where it had not found the answer. That is no outage, so they are ranked as misses. "
                "Resume the run to retry them."
            )
    if card.judging and _judge_failed(card):
        failed = f"The judge {card.judging.identity} failed its {_failed_test(card)}"
        yield f"{failed}, so these verdicts are unreliable. Judge them again with a stronger model."
    if rows.pass_number is not None:
        given = rows.recorded.passes[rows.pass_number].verdict
        unclear, asked = int((given == UNJUDGED).sum()), int((given != ABSENT).sum())
        if unclear and unclear >= TOO_MANY_FAILURES * asked:
            yield (
                f"The judge gave no verdict on {unclear:,} of {counted(asked, 'answer')}. "
                "If its replies were unclear, judge again with a stronger model."
            )
        unasked = int(((given == ABSENT) & (rows.outcome == UNJUDGED)).sum())
        if unasked and card.run.state != "finished":
            yield f"The run stopped with {counted(unasked, 'answer')} still to judge. Resume it."
    if blind := _blind_high_scores(card):
        scores = listed([f"{name} scores {percent(score)}" for name, score in blind.items()])
        yield (
            f"The reference {scores} with no memory at all: the questions can be guessed or declined, "
            "or the judge is too lenient. Read its answers to see which."
        )


def _about_the_lead(card: Scorecard) -> Iterator[str]:
    headline = card.headline
    sign = -1 if headline.lower_is_better else 1
    if (passes := across_passes(card)).tone == "warning":
        yield f"{passes.text} Label some answers to see which judge is right: `membench review`."
    if lacking := [system for system in card.ranked_systems if _lacks_verdicts(system, MANY_FAILURES)]:
        whose = "its score" if len(lacking) == 1 else "their scores"
        yield (
            f"{_missing_verdicts(lacking)} (errors or unjudged), so {whose} may be biased. "
            "The ranking counts a system's own failures as misses. Resume the run to retry them."
        )
    if headline.winner and (rivals := _could_overtake(card, card.system(headline.winner))):
        yield (
            f"The questions without a score could still put {listed(rivals)} ahead of {headline.winner}. "
            "Resume the run to retry them."
        )
    yield from _tuned_leader(card)
    spreads = {
        name: spread.values
        for name in headline.ranking
        if (spread := card.system(name).spread) and not card.system(name).left_after
    }
    leaders = {
        max(spreads, key=lambda name: sign * spreads[name][repeat])
        for repeat in next(iter(spreads.values()), {})
        if all(repeat in values for values in spreads.values())
    }
    if len(leaders) > 1:
        yield (
            f"The leader changes between repeats: {listed(sorted(leaders))} each led at least one. "
            "Ask more questions before you choose."
        )
    if card.without_errata and card.without_errata.winner != headline.winner:
        yield (
            f"The verdict changes without the known faulty golds. {card.without_errata.sentence} "
            "Correct or drop those golds: `membench questions`."
        )
    if golds := list(edited_golds(card.disclosure.gold_edits).values()):
        dropped = golds.count(None)
        done = [f"corrected {counted(len(golds) - dropped, 'gold')}"] * (len(golds) > dropped)
        done += [f"dropped {counted(dropped, 'question')}"] * bool(dropped)
        yield f"With the results in view, the user {listed(done)}. The disclosure lists each."
    if card.disclosure.overrides:
        overridden = counted(card.disclosure.overrides, "outcome")
        yield f"The user overrode {overridden} by hand. Read them before you rely on the scores."


def _tuned_leader(card: Scorecard) -> list[str]:
    """From the run's notes, which a comparison prefixes with their run's id."""
    notes = filter(None, map(_TUNED.fullmatch, card.disclosure.notes))
    leader = set(card.headline.ranking[:1])
    return [note[2] for note in notes if leader & {note[3], f"{note[3]} [{note[1]}]"}][:1]


def _needing_a_reader(card: Scorecard, rows: Rows) -> Iterator[str]:
    recorded = rows.recorded
    unanswerable = set(recorded["question"][recorded.by_question("unanswerable")].tolist())
    if unanswerable and not card.judged and recorded.retrieves:
        yield (
            f"The scores leave out {counted(len(unanswerable), 'unanswerable question')}. Declining needs a "
            "reader, so add a model to test it."
        )


def _about_certainty(card: Scorecard) -> Iterator[str]:
    repeated = (SPLIT_HISTORIES, MULTIPLE_CHOICE)
    yield from (note for note in card.disclosure.dataset.notes if note.startswith(repeated))
    drafted = [note for note in card.disclosure.dataset.notes if note.startswith(DRAFTED)]
    if drafted:
        yield " ".join(drafted)
    if card.disclosure.outcome_basis == "evidence" and card.disclosure.found_test == "ids":
        yield (
            "This run was begun before membench 0.3, so Found trusts the ids that hits name, whatever their "
            "text says. Run it again to test the text."
        )
    name = card.headline.metric
    clusters = max((s.metrics[name].clusters for s in card.systems if name in s.metrics), default=0)
    if clusters == 1:
        yield (
            "All questions come from one conversation, so the intervals treat questions "
            "as independent and say nothing about other conversations."
        )
    elif 1 < clusters < FEW_CLUSTERS:
        yield f"With only {clusters} conversations, the intervals are wide and approximate."


def _lexical_fallback(card: Scorecard) -> str:
    """With the finer figure of each contender that has one."""
    finer = [
        f"{system.name} {percent(system.metrics['found_rate'].value)}"
        for system in card.ranked_systems
        if system.role == "contender" and {"found_rate", "recall_at_k"} <= system.metrics.keys()
    ]
    return (
        "Found and missed are decided by lexical match, which misses every reworded answer. "
        + (
            f"Not every system names the turns it found; by evidence, Found is {listed(finer)}. "
            * bool(finer)
        )
        + "Add a judge model before choosing a system."
    )


def _could_overtake(card: Scorecard, winner: System) -> list[str]:
    name, sign = card.headline.metric, -1 if card.headline.lower_is_better else 1
    worst = winner.bounds.worst if winner.bounds else winner.metrics[name].value
    return [
        rival.name
        for rival in map(card.system, card.headline.ranking[1:])
        if not rival.left_after
        and sign * (rival.bounds.best if rival.bounds else rival.metrics[name].value) > sign * worst
    ]


def _about_fairness(card: Scorecard) -> Iterator[str]:
    if card.disclosure.spec is not None:  # A comparison names its runs itself.
        yield from unchecked_by_first_release([card])
    contenders = [system for system in card.systems if system.role == "contender"]
    by_level = {
        level: [s.name for s in contenders if s.granularity == level]
        for system in contenders
        if (level := system.granularity)
    }
    if len(by_level) > 1:
        levels = ", ".join(
            f"{listed(names) if len(names) < 3 else counted(len(names), 'system')}: {level}"
            for level, names in by_level.items()
        )
        yield f"Granularity differs ({levels}). Compare recall only at the same level, beside context size."
    if card.run.kind != "answers" and (own := [s.name for s in contenders if s.answers_itself]):
        yield f"The shared reader, k and context size do not bind what answers itself: {listed(own)}."
    yield from (note for note in card.disclosure.notes if RECITES in note)
    if (card.disclosure.reader or {}).get("mode") == "agentic":
        yield (
            "The reader may search several times, so retrieval scores can cover more than k hits. "
            "They do not compare with those of a single search."
        )
    lengths = {s.name: s.answer_words.mean for s in contenders if s.answer_words and card.judged}
    if lengths and max(lengths.values()) > LONGER_ANSWERS * max(min(lengths.values()), 5):
        longest = max(lengths, key=lengths.__getitem__)
        yield f"{longest} gives much longer answers ({lengths[longest]:.0f} words), which can sway a judge."


def _about_systems(card: Scorecard) -> Iterator[str]:
    systems = card.ranked_systems
    shares = [
        f"{system.name} retrieves {percent(share.value)}"
        for system in systems
        if (share := system.metrics.get("history_share"))
        and not system.exempt
        and share.value >= MOST_OF_THE_HISTORY
    ]
    if shares:
        fills = card.disclosure.fill_context
        limit, lower = ("The context size", "it") if fills else (f"k={card.disclosure.k}", "k")
        yield (
            f"{limit} covers most of the history: {listed(shares)} of it, so search is barely tested. "
            f"Lower {lower}."
        )
    settings = settings_searched(card)
    if settings > 1 and (paying := [system.name for system in systems if search_usage(system).cost_usd]):
        yield (
            f"{SWEEP_PAYER} all {settings} settings of its sweep, so the cost of {listed(paying)} is "
            "too high here and too low in the other runs. To share it out, use `membench sweep`."
        )
    if cut := {system.name: system.truncated_replies for system in systems if system.truncated_replies}:
        yield (
            f"{listed(list(cut))}: the reader ran out of tokens on {counted(sum(cut.values()), 'answer')}. "
            "Raise its limit in the model options, and run again."
        )
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for system in systems:
        for text in system.warnings:
            alike[_TIMES.sub("", text)][system.name] = text
    for text, own in alike.items():
        said = text if len(own) > 1 else next(iter(own.values()))
        yield f"{listed(list(own))}: {said} Check the options before you go by the score."


def _about_passes(card: Scorecard) -> Iterator[str]:
    unused = [
        each for each in card.passes if not each.conclusive and each.pass_number != card.run.pass_number
    ]
    if len(unused) > 1:
        numbers = listed([str(each.pass_number) for each in unused])
        yield f"Judging passes {numbers} judged too few answers, so none of their verdicts are used."
    elif unused:
        fault = "judged too few answers" if unused[0].whole else "is incomplete"
        yield f"Judging pass {unused[0].pass_number} {fault}, so none of its verdicts are used."


def _about_judge(card: Scorecard) -> Iterator[str]:
    judging = card.judging
    if judging and judging.source == "imported":
        yield "Imported verdicts decide this result. They are from no official scorer, and were not checked."
    if judging is None or judging.source != "judge":
        return
    if any(note.startswith(MULTIPLE_CHOICE) for note in card.disclosure.dataset.notes):
        return
    yield from (note for note in card.disclosure.notes if ANSWERS_CUT in note)
    if (reader := (card.disclosure.reader or {}).get("model")) in judging.models:
        yield f"The judge is the reader's own model ({reader}), and may favour its own answers."
    manner = (judging.models, judging.style, judging.double_check, judging.prompts)
    tries = [j for j in card.disclosure.judges if (j.models, j.style, j.double_check, j.prompts) == manner]
    if len(tries) > 1:
        yield (
            f"The same judge has been through this run {len(tries)} times. The headline is the newest "
            "pass that judged no less, whatever it says; see the other passes beside it."
        )
    if judging.style == "lenient":
        yield "The judge is lenient: it accepts vague answers that a strict judge would reject."
    if _judge_failed(card):
        return  # That warning leads the list.
    if judging.check and judging.check.result == "not_verified":
        yield judging.check.summary
    elif judging.report_card is None:
        if judging.check is None:
            yield f"The judge {judging.identity} has never been tested. Use `membench report-card --run`."
    elif judging.report_card.get("result") != "pass":
        yield f"The report card of the judge {judging.identity} was inconclusive. Test it again."
    elif judging.failed_report_cards:
        failed = counted(judging.failed_report_cards, "earlier one")
        yield f"The judge {judging.identity} passed its latest report card, but failed {failed}."
