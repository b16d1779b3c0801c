"""Ranks the systems of several runs together, as one scorecard, or refuses to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from membench.errors import InputError
from membench.outcomes import columns
from membench.outcomes.columns import QuestionInfo, Recorded
from membench.outcomes.rows import settle
from membench.reports.analysis.caveats import SEPARATE_RUNS, unchecked_by_first_release
from membench.reports.analysis.figures import analyse
from membench.reports.analysis.question_rows import TEXT_FIELDS, Texts
from membench.reports.analysis.warnings import SWEEP_PAYER
from membench.reports.compare.conditions import mismatches, only_in_questions
from membench.reports.compare.releases import RECOMPUTED
from membench.reports.compare.reproduction import Repeated, reproductions
from membench.reports.compare.sources import FAILS_VERIFICATION
from membench.reports.model import RunInfo, Scorecard, System
from membench.reports.scorecard import Report
from membench.reports.wording import listed
from membench.spec import repeated
from membench.store.jobs import ACTIVE

_CARRIED = (FAILS_VERIFICATION, RECOMPUTED, SWEEP_PAYER)  # Warnings that the combined rows cannot give.


def combine(reports: Sequence[Report], *, by_run_name: bool = False) -> Report:
    """Rank the systems of several runs as one, from their rows under each run's headline pass."""
    if not reports:
        raise InputError("Choose the runs to compare.")
    # What a document states about its own questions and passes is not taken on trust.
    reports = [_recomputed(report) for report in reports]
    if found := mismatches([report.card for report in reports]):
        lines = ["These runs cannot be ranked together.", *map(str, found)]
        if only_in_questions(found) and (shared := len(common_questions(reports))):
            lines.append(f"Add --common-questions to rank them on the {shared:,} that they share.")
        raise InputError("\n".join(lines))
    reports = _distinct(without_extended(reports))
    repeats = list(reproductions(reports))
    doubts = [each.sentence for each in repeats if each.result != "reproduced"]
    if reports[0].card.disclosure.race:
        # Each stopped by its own bounds, so a repeat is reported on, but never ranked with its original.
        reports = [report for report in reports if all(report is not each.repeat for each in repeats)]
        if len(reports) > 1:
            raise InputError(
                "Runs with --until-settled cannot be ranked together. Resume them to the full run."
            )
    else:
        reports = list(_without_repeated(reports, repeats))
    if len(reports) == 1:
        reports[0].card.warnings[:0] = doubts
        return reports[0]
    systems = _systems(reports, by_run_name)
    rows = settle(_recorded(reports, systems))
    card = analyse(_header([report.card for report in reports], systems), rows)
    card.warnings = [*doubts, *_doubts(reports), *card.warnings, *_warnings(reports)]
    return Report(card, rows, _texts(reports, systems))


def common_questions(reports: Sequence[Report]) -> set[str]:
    each = (report.rows.recorded for report in reports)
    return set.intersection(*({one.questions[at].id for at in np.unique(one["question"])} for one in each))


def on_common_questions(reports: Sequence[Report]) -> list[Report]:
    """Cut each report down to the questions that all have, if they differ in nothing else."""
    if not only_in_questions(mismatches([report.card for report in reports])):
        return list(reports)
    if not (shared := common_questions(reports)):
        raise InputError("These runs share no question, so they cannot be ranked together.")
    return [report.only(shared) for report in reports]


def _recomputed(report: Report) -> Report:
    current = report.recomputed()
    carried = [text for text in report.card.warnings if text.startswith(_CARRIED)]
    current.card.reproductions = []  # They are found again among the runs that are compared.
    current.card.warnings = list(dict.fromkeys([*carried, *current.card.warnings]))
    return current


def without_extended(reports: Sequence[Report]) -> Sequence[Report]:
    """Drop any run that another of these extends, since its systems would tie with themselves."""
    # Somebody else's file cannot put a run out of a comparison by claiming to extend it.
    own = (report.card for report in reports if report.stored and not report.card.run.imported)
    extended = {each.of for card in own for each in card.disclosure.extensions}
    return [report for report in reports if report.card.run.id not in extended]


def _distinct(reports: Sequence[Report]) -> list[Report]:
    """Keep one of a run and its own export, or they would tie with each other and hide a winner."""
    by_content: dict[str, Report] = {}
    for report in reports:
        figures = [
            (system.name, system.counts, sorted(system.metrics.items())) for system in report.card.systems
        ]
        by_content.setdefault(repr((report.card.run.id, figures)), report)
    return list(by_content.values())


def _without_repeated(reports: Sequence[Report], repeats: Sequence[Repeated]) -> Iterator[Report]:
    """Drop a repeat's systems, which would tie with the originals, unless it failed to reproduce them."""
    dropped = {id(each.repeat): each.systems for each in repeats if each.result != "not_reproduced"}
    for report in reports:
        names = dropped.get(id(report), ())
        if kept := [at for at, system in enumerate(report.card.systems) if system.name not in names]:
            yield _recomputed(report.only_systems(kept)) if names else report


def _systems(reports: Sequence[Report], by_run_name: bool) -> list[System]:
    """List all systems under unique names. A name that several runs use gets its run's id or name."""
    runs = [report.card.run for report in reports]
    shared = repeated(run.name for run in runs if run.name)
    tags = [run.name if by_run_name and run.name and run.name not in shared else run.id for run in runs]
    entries = [(tag, each) for tag, report in zip(tags, reports, strict=True) for each in report.card.systems]
    used = Counter(system.name for _, system in entries)
    names = [f"{each.name} [{run}]" if used[each.name] > 1 else each.name for run, each in entries]
    if repeated(names):
        names = [f"{name} #{number}" for number, name in enumerate(names, 1)]
    return [each.model_copy(update={"name": name}) for name, (_, each) in zip(names, entries, strict=True)]


def _recorded(reports: Sequence[Report], systems: list[System]) -> Recorded:
    parts = [report.rows.recorded for report in reports]
    questions: dict[str, QuestionInfo] = {}
    for part in parts:
        for question in (part.questions[at] for at in np.unique(part["question"]).tolist()):
            if question.id not in questions or question.faulty_gold:
                questions[question.id] = question
    renumbered, first_system = [], 0
    for part in parts:
        positions = columns.encode((question.id for question in part.questions), list(questions))
        moved = {"question": positions[part["question"]], "system": part["system"] + first_system}
        renumbered.append(part.columns | moved)
        first_system += len(part.systems)
    sizes = [len(part) for part in parts]
    judged = [
        report.rows.recorded.passes[report.rows.pass_number]
        for report in reports
        if report.rows.pass_number is not None
    ]
    return replace(
        parts[0],
        systems=systems,
        questions=list(questions.values()),
        columns=columns.stack(renumbered, sizes),
        scores=columns.stack([part.scores for part in parts], sizes),
        passes={1: columns.stack_passes(judged)} if judged else {},
        looks=max(part.looks for part in parts),
        active=any(part.active for part in parts),
    )


def _header(cards: Sequence[Scorecard], systems: list[System]) -> Scorecard:
    # The check of an imported run's judge must not vouch for the verdicts of a run that was made here.
    first, ids = min(cards, key=lambda card: card.run.imported), [card.run.id for card in cards]
    slowest = min(cards, key=lambda card: (card.run.state not in ACTIVE, card.run.state == "finished")).run
    run = RunInfo(
        id="+".join(ids),
        name=f"Comparison of {listed(ids)}",
        kind=first.run.kind,
        state=slowest.state,
        stop_reason=slowest.stop_reason,
        pass_number=None,
        scored=False,
        imported=any(card.run.imported for card in cards),
        recording=any(card.run.recording for card in cards),
    )
    prompts = {
        name: prompt for name, prompt in first.disclosure.prompts.items() if name.startswith("reader/")
    }
    judges = []
    if judging := first.judging:
        judges.append(judging.model_copy(update={"pass_number": 1, "review": None}))
        own = f"judge/{judging.pass_number}/"
        for name, prompt in first.disclosure.prompts.items():
            if name.startswith(own):
                prompts[f"judge/1/{name.removeprefix(own)}"] = prompt
    each = [card.disclosure for card in cards]
    merged = {
        "judges": judges,
        "prompts": prompts,
        "command": f"membench compare {' '.join(ids)}",
        "spec": None,
        "repeats": max(one.repeats for one in each),
        "extensions": [],
        "looks": max(one.looks for one in each),
        "workers": max(one.workers for one in each),
        "narrowed": list(dict.fromkeys(reason for one in each for reason in one.narrowed)),
        "served_models": sorted({model for one in each for model in one.served_models}),
        "errata": next((one.errata for one in each if one.errata), None),
        "notes": [
            f"{card.run.id}: {note}"
            for card in cards
            for note in (card.disclosure.command, *card.disclosure.notes)
        ],
    }
    disclosure = first.disclosure.model_copy(update=merged)
    parts = {"run": run, "disclosure": disclosure, "systems": systems, "reproductions": []}
    return first.model_copy(update=parts)


def _doubts(reports: Sequence[Report]) -> Iterator[str]:
    """Yield the warnings about combining that could change the decision."""
    cards = [report.card for report in reports]
    for card in cards:
        yield from (f"{card.run.id}: {text}" for text in card.warnings if text.startswith(_CARRIED))
    if len({str((card.disclosure.reader or {}).get("endpoint")) for card in cards}) > 1:
        yield "The reader ran at different endpoints. Its name alone says that it is the same model."
    if len({card.judging.endpoint for card in cards if card.judging and card.judging.source == "judge"}) > 1:
        yield "The judge ran at different endpoints. Its name alone says that it is the same model."


def _warnings(reports: Sequence[Report]) -> Iterator[str]:
    cards = [report.card for report in reports]
    yield SEPARATE_RUNS
    rejudged = [
        f"{card.run.id} has {passes} judging passes, of which pass {card.run.pass_number} is used."
        for card in cards
        if (passes := len(card.disclosure.judges)) > 1
    ]
    if rejudged:
        yield " ".join(rejudged)
    if len({card.disclosure.membench_version for card in cards}) > 1:
        yield "Different versions of membench made these runs."
    yield from unchecked_by_first_release(cards)
    if len({(card.disclosure.errata or {}).get("sha256") for card in cards} - {None}) > 1:
        yield "The runs loaded different errata. A gold that any of them lists counts as faulty."


def _texts(reports: Sequence[Report], systems: list[System]) -> Texts:
    owners = [(report, system.name) for report in reports for system in report.card.systems]
    by_name = dict(zip((system.name for system in systems), owners, strict=True))
    errata: dict[str, str] = {}
    for report in reports:
        faulty = np.flatnonzero(report.rows.recorded.by_question("faulty_gold"))
        errata |= {row["id"]: row["erratum"] for row in report.results(faulty)}

    def texts(system: str, repeat: int, ids: Sequence[str]) -> list[dict[str, Any]]:
        report, own_name = by_name[system]
        found = zip(ids, report.texts(own_name, repeat, ids), strict=True)
        return [
            {name: row[name] for name in TEXT_FIELDS} | {"erratum": errata.get(id_)} for id_, row in found
        ]

    return texts
