"""Lists the conditions that two runs must share for their systems to be ranked together."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from membench.models.names import is_substitute
from membench.reports.model import Scorecard
from membench.reports.wording import FOUND_TESTS, counted
from membench.store.plan import edited_golds

# Among a scorecard's reasons for partial coverage, which every view and export shows.
UNVERIFIED = "its file fails verification, so the figures are recomputed from rows that may have been edited"


class Mismatch(NamedTuple):
    condition: str
    runs: list[str]
    values: list[str]

    def __str__(self) -> str:
        each = (f"{value} in {run}" for run, value in zip(self.runs, self.values, strict=True))
        return f"{self.condition} differs: {'; '.join(each)}."


def fails_verification(card: Scorecard) -> bool:
    return UNVERIFIED in card.disclosure.narrowed


def _conditions(card: Scorecard) -> dict[str, str]:
    """Describe each condition of a run that bears on its scores."""
    disclosure, dataset = card.disclosure, card.disclosure.dataset
    reader = {name: value for name, value in (disclosure.reader or {}).items() if name != "endpoint"}
    prompts = {name: each.sha256 for name, each in disclosure.prompts.items() if name.startswith("reader/")}
    data = {"variant": dataset.variant, **dataset.options, "SHA-256": dataset.sha256}
    return {
        "verification": "fails verification" if fails_verification(card) else "passes",
        "data set": f"{dataset.name} ({_pairs(data)})",
        "question set": "as far as the run went" if disclosure.race else disclosure.questions_sha256,
        "set of golds": _golds(card),
        "stopping rule": _stopping(card),
        "k": str(disclosure.k or "unknown"),
        "context size": str(disclosure.context_tokens or "unknown"),
        "hit limit": "the context size" if disclosure.fill_context else "k",
        "test of Found": "none" if card.judged else FOUND_TESTS.get(disclosure.found_test or "", "none"),
        "token estimate": disclosure.token_estimate,
        "reader": _pairs(reader),
        "reader prompt": _pairs(prompts),
        "judge": _judge(card),
        "judge prompt": _pairs(card.judging.prompts if card.judging else {}),
        "choice of model options": _model_options(card),
        "substitute model": _substitutes(card),
    }


def mismatches(cards: Sequence[Scorecard]) -> list[Mismatch]:
    """List the conditions in which the scorecards differ. It is empty if they can be ranked together."""
    runs, each = [card.run.id for card in cards], [_conditions(card) for card in cards]
    found = [Mismatch(name, runs, [one[name] for one in each]) for name in (each[0] if each else ())]
    if any(card.disclosure.race for card in cards):
        found = [mismatch for mismatch in found if mismatch.condition != "question set"]
    tests = {card.disclosure.found_test for card in cards} - {None}  # A run of errors alone has none.
    if len(tests) < 2 or any(card.judged for card in cards):
        found = [mismatch for mismatch in found if mismatch.condition != "test of Found"]
    unverified = len(cards) > 1 and any(map(fails_verification, cards))
    return [
        _with_sizes(mismatch, cards)
        for mismatch in found
        if len(set(mismatch.values)) > 1 or (unverified and mismatch.condition == "verification")
    ]


def only_in_questions(found: Sequence[Mismatch]) -> bool:
    """Whether the runs could be ranked on the questions that they share."""
    return [mismatch.condition for mismatch in found] == ["question set"]


def _with_sizes(mismatch: Mismatch, cards: Sequence[Scorecard]) -> Mismatch:
    if mismatch.condition != "question set":
        return mismatch
    values = [
        f"{counted(card.systems[0].counts.selected // max(card.disclosure.repeats, 1), 'question')} "
        f"(seed {card.disclosure.seed}, SHA-256 {card.disclosure.questions_sha256[:12]})"
        for card in cards
    ]
    return mismatch._replace(values=values)


def _golds(card: Scorecard) -> str:
    golds = edited_golds(card.disclosure.gold_edits)
    edits = [
        f"{id_} dropped" if gold is None else f"{id_} corrected to {gold!r}" for id_, gold in golds.items()
    ]
    return ", ".join(edits) or "the data's own"


def _stopping(card: Scorecard) -> str:
    """Describe the stopping rule. Its bounds cover one run's systems, so only a repeat shares it."""
    if card.disclosure.race is None:
        return "none"
    origin = card.run.repeat_of or card.run.id
    return f"stopped once sure, among the systems of {origin} (resume it to compare the full run)"


def _judge(card: Scorecard) -> str:
    judging = card.judging
    if judging is None:
        return "none"
    manner = judging.style if judging.source == "judge" else judging.source
    return f"{' + '.join(sorted(judging.models))} ({manner}{', double check' * judging.double_check})"


def _deciding_models(card: Scorecard) -> set[str]:
    reader = (card.disclosure.reader or {}).get("model")
    return set(filter(None, [reader, *(card.judging.models if card.judging else ())]))


def _model_options(card: Scorecard) -> str:
    options = card.disclosure.model_options
    in_force = {model: options.get("", {}) | options.get(model, {}) for model in _deciding_models(card)}
    return _pairs({model: json.dumps(each, sort_keys=True) for model, each in in_force.items() if each})


def _substitutes(card: Scorecard) -> str:
    served = (each for each in card.disclosure.served_models if each.asked in _deciding_models(card))
    found = {f"{each.served} for {each.asked}" for each in served if is_substitute(each.asked, each.served)}
    return ", ".join(sorted(found)) or "none"


def _pairs(values: Mapping[str, Any]) -> str:
    return (
        ", ".join(f"{name} {values[name]}" for name in sorted(values) if values[name] is not None) or "none"
    )
