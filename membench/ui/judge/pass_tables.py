"""Lays out a run's judging passes as two tables: the judges, and each system's score under each."""

from membench.reports.model import Scorecard
from membench.reports.render.sections import Table
from membench.reports.wording import ABSENT, percent
from membench.scoring.metrics import metric

_RESULTS = {"pass": "passed", "fail": "failed", "not_verified": "not verified", "not_needed": "not needed"}


def pass_name(card: Scorecard, number: int) -> str:
    incomplete = any(each.pass_number == number and not each.whole for each in card.passes)
    return f"Pass {number}" + " (headline)" * (number == card.run.pass_number) + " (incomplete)" * incomplete


def judges_table(card: Scorecard) -> Table:
    results = {each.pass_number: each for each in card.passes if each.pass_number != card.run.pass_number}
    rows = []
    for each in card.disclosure.judges:
        manner = ("own prompt" if each.own_prompt else each.style) + ", double check" * each.double_check
        result, tested = results.get(each.pass_number), (each.report_card or {}).get("result", ABSENT)
        rows.append(
            [
                pass_name(card, each.pass_number),
                f"{each.identity} ({manner if each.source == 'judge' else each.source})",
                _RESULTS[each.check.result] if each.check else ABSENT,
                _RESULTS.get(tested, tested),
                f"{percent(result.agreement)} of {result.compared:,}" if result else ABSENT,
                ABSENT if result is None or result.kappa is None else f"{result.kappa:.2f}",
            ]
        )
    notes = [
        "A pass is one judge's marking of every answer. The scorecard's figures all come from one, the "
        "headline pass: the newest that judged at least as many answers as those before it.",
        "Check: A short test, made with the run, on answers that are plainly right or wrong.",
        "Report card: The longer test on the Judge page.",
    ]
    if card.disclosure.overrides:
        notes.append("Overrides that change the headline figures apply to every pass.")
    return Table(
        "Judging passes",
        ["Pass", "Judge", "Check", "Report card", "Agrees with headline", "Kappa"],
        rows,
        notes,
    )


def scores_table(card: Scorecard) -> Table:
    rows = [
        [s.name, *(percent(each.values.get(s.name)) for each in card.passes)] for s in card.ranked_systems
    ]
    rows.append(["Winner", *((each.winner or "none") if each.conclusive else ABSENT for each in card.passes)])
    columns = ["System", *(pass_name(card, each.pass_number) for each in card.passes)]
    return Table(
        f"{metric(card.headline.metric).title} under each pass", columns, rows if card.passes else []
    )
