"""Lays out a scorecard's results as plain-text tables, which each output format escapes in its own way."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from membench.reports.analysis.advice import why_undecided
from membench.reports.analysis.causes import cause
from membench.reports.analysis.funnel import MEANING, STAGE_METRICS, STAGES
from membench.reports.analysis.race import rule_sentence, saving_sentence
from membench.reports.costs import cost_per_thousand
from membench.reports.data.memories import FLAG_TITLES, SUSPICION
from membench.reports.model import Comparison, Distribution, Figures, Scorecard, System
from membench.reports.names import full_name
from membench.reports.wording import (
    ABSENT,
    category_name,
    code_spans,
    counted,
    dollars,
    percent,
    points,
    seconds,
    with_interval,
    with_n,
)
from membench.scoring.metrics import metric

COST_MEANING = (
    "US dollars for 1,000 questions, with ingestion and without the judge, had nothing been cached. "
    "It is unknown where a price or a vendor's usage is hidden."
)
REFERENCE_MEANING = "References never win the ranking: a floor has no memory, and a ceiling needs no search."
PASS_MEANING = "A judging pass is one judge's verdicts on a run's answers."
CURVE_NOTE = (
    "The same hits, cut to each size. There is no figure at a size that would need more hits. "
    "Unlike Found, it leaves out the questions with no marked evidence."
)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    before_systems: int = 0  # Where the other columns are one for each system: how many come first.

    def split(self, most_systems: int) -> list["Table"]:
        """Split the systems' columns evenly over tables that fit a page. The last table has the notes."""
        first, systems = self.before_systems, len(self.columns) - self.before_systems
        if not first or systems <= most_systems:
            return [self]
        size = math.ceil(systems / math.ceil(systems / most_systems))
        parts: list[Table] = []
        for start in range(first, len(self.columns), size):
            columns, *rows = ([*r[:first], *r[start : start + size]] for r in (self.columns, *self.rows))
            parts.append(Table(self.title + ", continued" * bool(parts), columns, rows, (), first))
        return [*parts[:-1], replace(parts[-1], notes=self.notes)]


def title(card: Scorecard) -> str:
    dataset = card.disclosure.dataset
    data = f"{dataset.name} {dataset.variant}" if dataset.variant else dataset.name
    k = f", k = {card.disclosure.k}" if card.disclosure.k and not card.disclosure.fill_context else ""
    return f"{card.run.name or card.run.id}: {data}{k}"


def in_pieces(card: Scorecard, message: str) -> list[tuple[str, bool]]:
    """Split a verdict or warning at its code spans. Text that users or their systems wrote is never code."""
    setup = card.disclosure
    literal = [
        *(text for system in card.systems for text in (system.name, *system.warnings)),
        *(judging.identity for judging in setup.judges),
        str((setup.reader or {}).get("model")),
    ]
    return code_spans(message, literal)


def stamp(card: Scorecard) -> str:
    reasons = f" ({'; '.join(card.coverage_reasons)})" if card.coverage_reasons else ""
    dataset = card.disclosure.dataset
    has_no_pin = not (dataset.pinned or dataset.differs_from_pin or card.disclosure.smoke)
    unpinned = " The data is unpinned." if has_no_pin else ""
    scored = " Scored by the official scorer." if card.run.scored else ""
    imported = (
        " It rests on an imported bundle, whose records are taken as stated." if card.run.imported else ""
    )
    return f"Coverage: {card.coverage}{reasons}.{unpinned}{scored}{imported}"


def system_label(system: System) -> str:
    marks = ", ".join(dict.fromkeys(["reference"] * (system.role == "control") + marks_of(system)))
    if marks and system.name.endswith(")"):
        return f"{system.name[:-1]}; {marks})"
    return f"{system.name} ({marks})" if marks else system.name


def marks_of(system: System) -> list[str]:
    """List the remarks to show beside a system's name, without any that its name already makes."""
    named = tuple(re.findall(r"(\w+)=", system.name))
    labels = [label for label in system.labels if not label.startswith(named)]
    left = [f"left after {counted(system.left_after, 'conversation')}"] if system.left_after else []
    return list(dict.fromkeys(["answers itself"] * system.answers_itself + labels + left))


def category_label(card: Scorecard, name: str) -> str:
    known = card.disclosure.category_ids.get(name)
    return category_name(name) + f" (id {known})" * bool(known)


def categories_of(card: Scorecard) -> list[str]:
    return list(dict.fromkeys(name for system in card.systems for name in system.categories))


def leaderboard(card: Scorecard) -> Table:
    name = card.headline.metric
    right, wrong = ("Correct", "Wrong") if card.judged else ("Questions found", "Missed")
    if card.disclosure.outcome_basis == "lexical":
        right, wrong = "Matched", "Not matched"
    counts = {
        right: [s.counts.correct for s in card.ranked_systems],
        wrong: [s.counts.wrong - s.counts.nothing_to_find for s in card.ranked_systems],
    }
    for field in ("nothing_to_find", "error", "unjudged", "pending"):
        if any(values := [getattr(s.counts, field) for s in card.ranked_systems]):
            counts["Cannot tell" if field == "nothing_to_find" else field.capitalize()] = values
    beside = _beside_the_headline(card)
    rows = [
        [
            system_label(system),
            with_interval(score := system.metrics.get(name)),
            *(cells[at] for cells in beside.values()),
            f"{score.n if score else 0:,} of {system.counts.selected:,}",
            *(f"{values[at]:,}" for values in counts.values()),
            dollars(cost_per_thousand(system)),
            seconds(system.latency["search"].p50) if "search" in system.latency else ABSENT,
        ]
        for at, system in enumerate(card.ranked_systems)
    ]
    notes = [f"{metric(name).title}: {metric(name).meaning} Brackets hold 95% intervals."]
    notes.append(f"Cost per 1,000: {COST_MEANING}")
    columns = ["System", metric(name).title, *beside, "Scored", *counts, "Cost per 1,000", "Search p50"]
    return Table("Results", columns, rows, notes)


def _beside_the_headline(card: Scorecard) -> dict[str, list[str]]:
    """Return extra columns: the scores that order the ranking, and Found where lexical match decides."""
    systems, columns = card.ranked_systems, {}
    strict = card.headline.failures_as_misses
    if strict and any(pair.failures_as_misses for pair in card.comparisons):
        columns["Failures as misses"] = [percent(strict.get(system.name)) for system in systems]
    finer = [s.metrics.get("found_rate") if "recall_at_k" in s.metrics else None for s in systems]
    if card.headline.metric == "lexical_match" and any(finer):
        columns[metric("found_rate").title] = [with_interval(score) for score in finer]
    return columns


def metrics(card: Scorecard) -> Table:
    systems = card.ranked_systems
    elsewhere = {card.headline.metric, "words_tell", *STAGE_METRICS.values()}  # The funnel shows these.
    names = dict.fromkeys(name for s in systems for name in s.metrics if name not in elsewhere)
    rows = [[metric(name).title, *(with_n(s.metrics.get(name)) for s in systems)] for name in names]
    notes = [f"{metric(name).title}: {metric(name).meaning}" for name in names]
    return Table("Other metrics", ["Metric", *(system.name for system in systems)], rows, notes, 1)


def categories(card: Scorecard) -> Table:
    name, systems = card.headline.metric, card.ranked_systems
    rows = []
    for category in categories_of(card):
        parts = [system.categories.get(category, Figures()) for system in systems]
        size = max(part.counts.selected for part in parts)
        rows.append(
            [category_label(card, category), f"{size:,}", *(with_n(p.metrics.get(name)) for p in parts)]
        )
    columns = ["Category", "Asked", *(system.name for system in systems)]
    return Table(f"{metric(name).title} by category", columns, rows, before_systems=2)


def segments(card: Scorecard) -> Table:
    name, systems = card.headline.metric, card.ranked_systems
    values = dict.fromkeys(
        (field, value) for s in systems for field in s.segments for value in s.segments[field]
    )
    rows = []
    for field, value in values:
        parts = [system.segments.get(field, {}).get(value, Figures()) for system in systems]
        scores = [part.metrics.get(name) for part in parts]
        asked = max(part.counts.selected for part in parts)
        conversations = max(score.clusters if score else 0 for score in scores)
        rows.append([f"{field}: {value}", f"{asked:,}", f"{conversations:,}", *map(with_n, scores)])
    columns = ["Segment", "Asked", "Conversations", *(system.name for system in systems)]
    note = "Segments differ in their people and questions, so compare systems within a row."
    return Table(f"{metric(name).title} by segment", columns, rows, [note], before_systems=3)


def context_curve(card: Scorecard) -> Table:
    systems = [system for system in card.ranked_systems if system.found_by_context]
    rows = [
        [
            f"{size:,}" + " (this run)" * (size == card.disclosure.context_tokens),
            *(with_n(system.found_by_context.get(size)) for system in systems),
        ]
        for size in sorted({size for system in systems for size in system.found_by_context})
    ]
    return Table(
        "Evidence found by context size", ["Tokens", *(s.name for s in systems)], rows, [CURVE_NOTE], 1
    )


def comparisons(card: Scorecard) -> Table:
    note = "Paired on the questions both had scored. Intervals are unadjusted; p is Holm-adjusted."
    if card.disclosure.race:
        note = "Paired on the conversations both had. Intervals and p allow for every wave and pair."
    return _pairs(card, "Is the lead real?", card.comparisons, note)


def control_comparisons(card: Scorecard) -> Table:
    return _pairs(card, "Against the references", card.control_comparisons, REFERENCE_MEANING)


def _pairs(card: Scorecard, heading: str, pairs: Iterable[Comparison], note: str) -> Table:
    rows = [
        [
            f"{each.a} − {each.b}",
            f"{points(each.difference)} ({points(each.low)} to {points(each.high)})",
            f"{each.n:,}",
            "<0.001" if each.p_adjusted < 0.001 else f"{each.p_adjusted:.3f}",
            why_undecided(each)
            if each.verdict == "too_close"
            else f"{getattr(each, each.verdict)} is ahead.",
        ]
        for each in pairs
    ]
    return Table(heading, ["Pair", "Difference, points", "Questions", "p", "Verdict"], rows, [note])


def stopping(card: Scorecard) -> Table:
    race = card.disclosure.race
    columns = ["System", "Conversations", "Standing"]
    if race is None:
        return Table("Until settled", columns, [])
    rows = []
    shown = {full_name(system): system.name for system in card.systems}
    for system in card.ranked_systems:
        standing = "Stayed to the end" if race.ending else "Still in"
        if departure := race.left.get(full_name(system)):
            standing = f"Left, surely behind {shown.get(departure.behind, departure.behind)}"
        had = f"{race.had(full_name(system)):,} of {len(race.order):,}"
        rows.append([system.name, had, "Reference" if system.role == "control" else standing])
    return Table("Until settled", columns, rows, [f"{saving_sentence(card)} {rule_sentence(race)}".strip()])


def bounds(card: Scorecard) -> Table:
    rows = [
        [s.name, f"{s.bounds.unsettled:,}", percent(s.bounds.worst), percent(s.bounds.best)]
        for s in card.ranked_systems
        if s.bounds
    ]
    note = "Had every error, unjudged and pending question gone the worst or the best way."
    return Table("Worst and best case", ["System", "Without a score", "Worst", "Best"], rows, [note])


def repeats(card: Scorecard) -> Table:
    rows = [
        [s.name, ", ".join(map(percent, s.spread.values.values())), points(s.spread.deviation)]
        for s in card.ranked_systems
        if s.spread
    ]
    note = "Repeats of a question count as one question in every interval and comparison."
    return Table("Spread over repeats", ["System", "Each repeat", "Standard deviation, points"], rows, [note])


def _judges_by_pass(card: Scorecard) -> dict[int, str]:
    return {
        each.pass_number: f"{each.identity} ({each.style if each.source == 'judge' else each.source})"
        for each in card.disclosure.judges
    }


def survival(card: Scorecard) -> Table:
    judges, rows = _judges_by_pass(card), []
    for each in card.passes:
        if found := each.survival:
            judged = found.survived + found.rejected
            share = f" ({percent(found.survived / judged)})" if judged else ""
            name = f"Pass {each.pass_number}: {judges.get(each.pass_number, ABSENT)}"
            survived, unjudged = f"{found.survived:,}{share}", f"{found.claimed - judged:,}"
            rows.append([name, f"{found.claimed:,}", survived, f"{found.rejected:,}", unjudged])
    columns = ["Judge", "Imported as correct", "Survive", "Rejected", "Unjudged"]
    note = "Of the answers that the first imported pass calls correct. The share leaves out unjudged ones."
    return Table("Imported verdicts that survive", columns, rows, [note])


def passes(card: Scorecard) -> Table:
    judges = _judges_by_pass(card)
    rows = []
    for each in card.passes:
        state = " (headline)" if each.pass_number == card.run.pass_number else ""
        rows.append(
            [
                f"{each.pass_number}{state}{'' if each.whole else ' (incomplete)'}",
                judges.get(each.pass_number, ABSENT),
                ", ".join(f"{name} {percent(value)}" for name, value in each.values.items()),
                (each.winner or "none") if each.conclusive else "too few verdicts",
                f"{percent(each.agreement)} of {each.compared:,}",
                ABSENT if each.kappa is None else f"{each.kappa:.2f}",
            ]
        )
    overrides = " Overrides that change the headline figures apply to every pass."
    return Table(
        "Judging passes",
        ["Pass", "Judge", "Scores", "Winner", "Agrees with headline", "Kappa"],
        rows,
        [PASS_MEANING + overrides * bool(card.disclosure.overrides)],
    )


def errata(card: Scorecard) -> Table:
    name = card.headline.metric
    rows = [
        [s.name, with_n(s.metrics.get(name)), with_n(s.without_errata.metrics.get(name))]
        for s in card.ranked_systems
        if s.without_errata
    ]
    notes = [f"Without them: {card.without_errata.sentence}"] if card.without_errata else []
    return Table("Known faulty golds", ["System", "With them", "Without them"], rows, notes)


def funnel(card: Scorecard) -> Table:
    systems = [system for system in card.ranked_systems if system.funnel]
    stages = [stage for stage in STAGES if any(stage in system.funnel for system in systems)]
    rows = [
        [
            system.name,
            f"{system.counts.selected:,}",
            *(f"{system.funnel[stage]:,}" if stage in system.funnel else "unknown" for stage in stages),
        ]
        for system in systems
    ]
    return Table(
        "Where answers were lost", ["System", "Asked", *map(str.capitalize, stages)], rows, [MEANING]
    )


def unscored_causes(card: Scorecard) -> tuple[str, ...]:
    """Return the causes that mark no failure, but a question that the score leaves out."""
    return ("nothing_to_find", *["words_cannot_tell"] * (card.disclosure.outcome_basis == "evidence"))


def causes(card: Scorecard) -> Table:
    systems, unscored = card.ranked_systems, unscored_causes(card)
    names = dict.fromkeys(name for system in systems for name in system.causes if name not in unscored)
    rows = [[cause(name).title, *(f"{s.causes.get(name, 0):,}" for s in systems)] for name in names]
    notes = [f"{cause(name).title}: {cause(name).rule}" for name in names]
    return Table("Why questions failed", ["Cause", *(system.name for system in systems)], rows, notes, 1)


def stored(card: Scorecard) -> Table:
    def share(part: int, whole: int) -> str:
        return f"{part:,} ({percent(part / whole)})" if part and whole else f"{part:,}"

    rows = [
        [
            system.name,
            f"{held.memories:,}",
            percent(held.tokens / held.history_tokens) if held.history_tokens else ABSENT,
            *(share(getattr(held, flag), held.memories) for flag in FLAG_TITLES),
        ]
        for system in card.ranked_systems
        if (held := system.stored)
    ]
    columns = ["System", "Memories", "Size against the history", *FLAG_TITLES.values()]
    return Table(
        "What was stored", columns, rows, [f"{SUSPICION} Only systems that list their memories are here."]
    )


def speed(card: Scorecard) -> Table:
    def latency(known: Distribution | None) -> str:
        return f"{seconds(known.p50)} / {seconds(known.p95)} n={known.n:,}" if known else ABSENT

    def mean(known: Distribution | None) -> str:
        return f"{known.mean:,.0f}" if known else ABSENT

    rows = [
        [
            system.name,
            *(latency(system.latency.get(phase)) for phase in ("write", "search", "answer")),
            mean(system.context_tokens),
            mean(system.answer_words),
            f"{system.rows_cut:,}",
            dollars(system.list_cost_usd),
        ]
        for system in card.ranked_systems
    ]
    columns = ["System", "Write", "Search", "Answer", "Context tokens", "Answer words", "Cut", "List cost"]
    note = (
        f"Times are p50 / p95 with up to {counted(card.disclosure.workers, 'question')} in flight, "
        "without queueing, back-off or cached replies; a write is one whole conversation. Sizes are means. "
        "Cut counts the questions whose hits exceeded k or the context size. List cost is without any cache, "
        "and leaves out the judge."
    )
    notes = [note]
    if any(system.peak_memory_mb for system in card.systems):
        columns += ["Peak memory", "CPU time"]
        for row, system in zip(rows, card.ranked_systems, strict=True):
            row.append(f"{system.peak_memory_mb:,.0f} MB" if system.peak_memory_mb else ABSENT)
            row.append(ABSENT if system.cpu_s is None else seconds(system.cpu_s))
        notes.append(
            "Peak memory and CPU time are those of a system's own process and the programs that it started, "
            "not of a server that it calls. Built-in baselines and references have no process of their own."
        )
    return Table("Speed and size", columns, rows, notes)


def usage(card: Scorecard) -> Table:
    rows = [
        [
            system.name,
            phase,
            f"{used.calls:,}",
            f"{used.cached_calls:,}",
            f"{used.input_tokens:,} / {used.output_tokens:,}{' (estimated)' * bool(used.estimated_calls)}",
            dollars(used.cost_usd)
            + (
                f", at least {dollars(used.known_cost_usd)}"
                if used.cost_usd is None and used.known_cost_usd
                else ""
            ),
        ]
        for system in card.ranked_systems
        for phase, used in system.usage.items()
    ]
    note = (
        "Metered model calls; cached replies cost nothing. A cost is unknown where a model has no price, "
        "or where a vendor or the user's own code may call models unseen."
    )
    return Table(
        "Cost by phase", ["System", "Phase", "Calls", "Cached", "Tokens in / out", "Spent"], rows, [note]
    )


def published(card: Scorecard) -> Table:
    rows = [[each.system, percent(each.value), each.metric, each.source] for each in card.published]
    note = (
        "Other readers, judges and prompts produced these. They are context, and cannot be ranked with ours."
    )
    return Table("Published figures (not comparable)", ["System", "Figure", "Metric", "Source"], rows, [note])


def results(card: Scorecard) -> list[Table]:
    """List every table that has something to show, in reading order."""
    makers = (
        *(leaderboard, stopping, comparisons, bounds, categories, segments, metrics, control_comparisons),
        *(context_curve, funnel, causes, stored, repeats, passes, survival, errata, speed, usage, published),
    )
    return [table for make in makers if (table := make(card)).rows]
