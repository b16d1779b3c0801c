"""Counts a model's opinions on a run, for the terminal and the dashboard."""

from collections import defaultdict
from collections.abc import Sequence

from membench.reports.names import short_names
from membench.reports.render.sections import Table
from membench.store.opinions import title_of
from membench.store.plan import dropped_questions
from membench.store.tables import Opinion, Run

_KINDS = {"failure": "Failures", "flagged": "Flagged memories", "sampled": "Sampled memories"}


def opinions_table(run: Run, opinions: Sequence[Opinion]) -> Table:
    names = short_names(system.name for system in run.plan.systems)
    dropped = {("failure", id_) for id_ in dropped_questions(run.plan.gold_edits)}
    groups = defaultdict(list)
    for opinion in sorted(opinions, key=lambda each: (each.system, each.kind, each.subject)):
        if (opinion.kind, opinion.subject) not in dropped:
            groups[opinion.system, opinion.kind, opinion.finding].append(opinion)
    rows = [
        [
            names[system],
            _KINDS[kind],
            title_of(finding),
            f"{len(group):,}",
            ", ".join(list(dict.fromkeys(x.subject if kind == "failure" else x.case_id for x in group))[:3]),
        ]
        for (system, kind, finding), group in sorted(groups.items(), key=lambda x: (x[0][:2], -len(x[1])))
    ]
    notes = []
    if any(opinion.finding == "discarded" for opinion in opinions):
        notes.append(
            "A reply is discarded if it cannot be read, or its quotes are missing or not in the text."
        )
    models = ", ".join(sorted({opinion.model for opinion in opinions}))
    return Table(f"The opinion of {models}", ["System", "Of", "Finding", "Count", "Such as in"], rows, notes)
