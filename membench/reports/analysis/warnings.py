"""Words the warnings to read before trusting a scorecard."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from membench.outcomes.columns import ABSENT, UNJUDGED
from membench.outcomes.rows import Rows
from membench.reports.analysis.caveats import SEPARATE_RUNS, caveats
from membench.reports.analysis.context_curve import order_warnings
from membench.reports.analysis.doubts import (
    TOO_MANY_FAILURES,
    blind_high_scores,
    failed_judge_test,
    lacks_scores,
    missing_scores,
)
from membench.reports.analysis.passes import across_passes
from membench.reports.analysis.served_models import served_model_warnings
from membench.reports.costs import search_usage, settings_searched
from membench.reports.model import Scorecard, System
from membench.reports.wording import counted, listed, percent
from membench.store.plan import ANSWER_FILE, DISCARDED, edited_golds

MOST_OF_THE_HISTORY = 0.5
MANY_FAILURES = 0.05
JUDGE_AGAIN = "so these verdicts are unreliable. Judge them again with a stronger model."
SWEEP_PAYER = "This run is charged with the searches of"
_TUNED = re.compile(r"(?:(\S+): )?(The defaults of (.+) were tuned on this benchmark.*)")
_TIMES = re.compile(r" \([\d,]+ times\)$")


def warnings(card: Scorecard, rows: Rows) -> list[str]:
    """List every warning. Those that could change the decision come first, each with its remedy."""
    return [
        *_about_validity(card, rows),
        *(note for note in card.disclosure.notes if DISCARDED in note or ANSWER_FILE in note),
        *served_model_warnings(card),
        *_about_the_lead(card),
        *order_warnings(card, rows),
        *([_lexical_fallback(card)] if card.disclosure.outcome_basis == "lexical" else []),
        *_about_systems(card),
        *caveats(card, rows),
    ]


def decisive_count(card: Scorecard, rows: Rows) -> int:
    """Count the leading warnings, which could change the decision. An import may prefix any warning."""
    minor = (*caveats(card, rows), SEPARATE_RUNS)  # A comparison's own caveats start with that one.
    return len(list(takewhile(lambda text: not text.endswith(minor), card.warnings)))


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
    if card.judging and (test := failed_judge_test(card)):
        failed = f"The judge {card.judging.identity} failed its {test}"
        yield f"{failed}, {JUDGE_AGAIN}"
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
    if blind := blind_high_scores(card):
        scores = listed([f"{name} scores {percent(score)}" for name, score in blind.items()])
        yield (
            f"The reference {scores} with no memory at all: the questions can be guessed or declined, "
            "or the judge is too lenient. Read its answers to see which."
        )


def _about_the_lead(card: Scorecard) -> Iterator[str]:
    headline = card.headline
    if (passes := across_passes(card)).tone == "warning":
        yield f"{passes.text} Label some answers to see which judge is right: `membench review`."
    if lacking := [system for system in card.ranked_systems if lacks_scores(system, MANY_FAILURES)]:
        whose = "its figures" if len(lacking) == 1 else "their figures"
        yield (
            f"{missing_scores(lacking)}, so {whose} may be biased. "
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
        max(spreads, key=lambda name: headline.sign * spreads[name][repeat])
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
    """Warn if the leader was tuned on this benchmark, by a note that a comparison prefixes with a run."""
    notes = filter(None, map(_TUNED.fullmatch, card.disclosure.notes))
    leader = set(card.headline.ranking[:1])
    return [note[2] for note in notes if leader & {note[3], f"{note[3]} [{note[1]}]"}][:1]


def _lexical_fallback(card: Scorecard) -> str:
    """Warn that lexical match decides, and give Found for each contender that has it."""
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
    name, sign = card.headline.metric, card.headline.sign
    worst = winner.bounds.worst if winner.bounds else winner.metrics[name].value
    return [
        rival.name
        for rival in map(card.system, card.headline.ranking[1:])
        if not rival.left_after
        and sign * (rival.bounds.best if rival.bounds else rival.metrics[name].value) > sign * worst
    ]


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
        yield f"{listed(list(own))}: {said}"
