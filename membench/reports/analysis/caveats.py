"""Words the lesser warnings, which say how to read the figures but would not change the decision."""

import re
from collections.abc import Iterator, Sequence

from membench.benchmarks.protocol import DRAFTED, MULTIPLE_CHOICE, SPLIT_HISTORIES
from membench.outcomes.rows import Rows
from membench.reports.analysis.doubts import (
    failed_judge_test,
)
from membench.reports.analysis.extensions import extension_warnings
from membench.reports.analysis.race import race_warnings
from membench.reports.model import Scorecard
from membench.reports.wording import counted, listed
from membench.scoring.judge import ANSWERS_CUT
from membench.scoring.own_answers import RECITES
from membench.scoring.statistics import FEW_CLUSTERS

LONGER_ANSWERS = 3
SEPARATE_RUNS = "Latencies come from separate runs, whose machines, load and workers may differ."
_FIRST_RELEASE = re.compile(r"0\.[01](?!\d)")


def caveats(card: Scorecard, rows: Rows) -> list[str]:
    """List the warnings that say how to read the figures, or that the verdict already allows for."""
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
    """Warn of runs made by 0.1.0, whose missing checks no recomputing can make up for."""
    old = [
        card.run.id
        for card in cards
        if _FIRST_RELEASE.match(card.disclosure.membench_version) and card.run.kind != "answers"
    ]
    unchecked = "did not check for leaks, false sources or recited histories, so those scores may be too high"
    return [f"membench 0.1.0, which made {listed(old)}, {unchecked}."] if old else []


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


def _about_fairness(card: Scorecard) -> Iterator[str]:
    if card.disclosure.spec is not None:  # A comparison names its runs itself.
        yield from unchecked_by_first_release([card])
    contenders = card.contenders
    by_level = {
        level: [s.name for s in contenders if s.granularity == level]
        for system in contenders
        if (level := system.granularity)
    }
    if len(by_level) > 1:
        levels = "; ".join(
            f"{listed(names) if len(names) < 3 else counted(len(names), 'system')}: {level}"
            for level, names in by_level.items()
        )
        yield f"Granularity differs ({levels}). Compare recall only at the same level, beside context size."
    if card.run.kind != "answers" and (own := [s.name for s in contenders if s.answers_itself]):
        yield f"The shared reader, k and context size do not bind what answers itself: {listed(own)}."
    yield from (note for note in card.disclosure.notes if RECITES in note)
    if card.disclosure.agentic:
        yield (
            "The reader may search several times, so retrieval scores can cover more than k hits. "
            "They do not compare with those of a single search."
        )
    lengths = {s.name: s.answer_words.mean for s in contenders if s.answer_words and card.judged}
    if lengths and max(lengths.values()) > LONGER_ANSWERS * max(min(lengths.values()), 5):
        longest = max(lengths, key=lengths.__getitem__)
        yield f"{longest} gives much longer answers ({lengths[longest]:.0f} words), which can sway a judge."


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
    if failed_judge_test(card):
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
