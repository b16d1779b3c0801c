"""Lays out a scorecard's disclosure as plain-text tables."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from membench.benchmarks.protocol import MULTIPLE_CHOICE
from membench.reports.analysis.extensions import extension_sentence
from membench.reports.analysis.race import rule_sentence
from membench.reports.costs import run_cost
from membench.reports.model import Judging, Scorecard
from membench.reports.render.sections import PASS_MEANING, Table, category_label
from membench.reports.wording import ABSENT, FOUND_TESTS, stop_cause

BASES = {
    "judge": "the judge's verdict",
    "evidence": "whether the gold evidence reached the reader (no judge)",
    "lexical": "whether the gold occurs word for word (no judge)",
}
_IMPORTED = {"official": "imported from the official scorer", "imported": "from no official scorer"}
_BY_LETTER = "the letter of the option chosen (no judge)"
PROMPT_NOTE = "The built-in judge prompts state each benchmark's official rules in membench's own words."


def settings(card: Scorecard) -> Table:
    rows = [[name, str(value)] for name, value in _settings(card) if value not in (None, "")]
    return Table("Disclosure", ["Setting", "Value"], rows, [PASS_MEANING] * bool(card.disclosure.judges))


def systems(card: Scorecard) -> Table:
    rows = [
        [
            system.name,
            system.adapter + (f" (SHA-256 {system.source_sha256})" if system.source_sha256 else ""),
            ("reference" if system.role == "control" else system.role)
            + ", exempt from k and the context size" * system.exempt,
            system.sdk_version or ABSENT,
            system.granularity or ABSENT,
            _pairs(system.options) or ABSENT,
        ]
        for system in card.systems
    ]
    return Table("Systems", ["System", "Adapter", "Role", "SDK", "Provenance", "Options"], rows)


def _settings(card: Scorecard) -> Iterator[tuple[str, Any]]:
    run, disclosure, dataset = card.run, card.disclosure, card.disclosure.dataset
    cause = stop_cause(run.state, run.stop_reason)
    yield "Run", ", ".join(filter(None, [run.id, run.state, cause, run.created_at]))
    yield "Repeat of", run.repeat_of
    yield from (("Extended", extension_sentence(each)) for each in disclosure.extensions)
    yield "Note", run.note
    yield "Data", ", ".join(filter(None, [dataset.name, dataset.variant, _pairs(dataset.options)]))
    yield "Revision", dataset.revision
    yield "SHA-256", f"{dataset.sha256} ({'pinned' if dataset.pinned else 'unpinned'})"
    yield "Licence", dataset.licence
    yield "Citation", dataset.citation
    yield from (("Data note", note) for note in dataset.notes)
    yield "Categories", ", ".join(category_label(card, name) for name in disclosure.categories)
    yield (
        "Sample",
        f"limit {disclosure.limit or 'none'}, seed {disclosure.seed}, repeats {disclosure.repeats}",
    )
    yield "Stopping rule", disclosure.race and rule_sentence(disclosure.race)
    yield "Question ids, SHA-256", disclosure.questions_sha256
    yield "k", disclosure.k
    yield "Context size, tokens", disclosure.context_tokens
    if disclosure.fill_context:
        yield "Hits", "as many as fill the context size; figures at k count the first k"
    yield "Token estimate", disclosure.token_estimate
    yield "Reader", _pairs(disclosure.reader or {}) or "none"
    by_letter = any(note.startswith(MULTIPLE_CHOICE) for note in dataset.notes)
    for judging in disclosure.judges:
        if not (by_letter and judging.source == "judge"):
            yield from _judge(judging, headline=judging.pass_number == run.pass_number)
    by_letter = by_letter and card.judging is not None and card.judging.source == "judge"
    served = (f"{model.served} for {model.asked}" for model in disclosure.served_models)
    yield "Models that answered", ", ".join(dict.fromkeys(served))
    for model, fields in disclosure.model_options.items():
        yield f"Options of {model or 'every model'}", json.dumps(fields, ensure_ascii=False)
    yield "Outcomes decided by", _BY_LETTER if by_letter else BASES[disclosure.outcome_basis]
    yield "Test of Found", FOUND_TESTS[disclosure.found_test] if disclosure.found_test else None
    yield "Overridden by hand", disclosure.overrides
    for edit in disclosure.gold_edits:
        change = f"corrected from {edit.was!r} to {edit.now!r}" if edit.now != edit.was else "restored"
        yield f"Gold of {edit.question}", f"{'dropped' if edit.now is None else change} after the run"
    yield "Errata", _pairs(disclosure.errata or {})
    if isinstance(acknowledged := (disclosure.spec or {}).get("acknowledge"), list):
        yield "Sensitive-looking text acknowledged in", ", ".join(map(str, acknowledged))
    yield "Official scorer", "scored" if run.scored else "not scored"
    yield from (("Run note", note) for note in disclosure.notes)
    yield "Cost", run_cost(card)
    yield "Workers", disclosure.workers
    yield "membench", disclosure.membench_version
    yield "Command", disclosure.command


def _judge(judging: Judging, *, headline: bool) -> Iterator[tuple[str, Any]]:
    label = f"Pass {judging.pass_number}"
    manner = _IMPORTED.get(judging.source, judging.style)
    manner = "the user's own prompt" if judging.own_prompt else manner
    parts = [judging.identity, manner, "double check" * judging.double_check, judging.endpoint]
    yield f"{label} judge{' (headline)' * headline}", ", ".join(filter(None, parts))
    if judging.source == "judge":
        yield f"{label} check", judging.check.summary if judging.check else "never checked"
        yield f"{label} report card", (judging.report_card or {}).get("summary")
    yield f"{label} blind review", (judging.review or {}).get("summary")


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items() if value is not None)
