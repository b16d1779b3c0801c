"""Turns a scorecard's disclosure back into a run.

The scorecard may be anybody's, so it has no say in what code runs here or where keys are sent.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from membench.adapters.registry import require_no_local_code
from membench.errors import InputError
from membench.model_config import format_model_options, is_local_program
from membench.redaction import REDACTED
from membench.reports.analysis.figures import known_benchmark
from membench.reports.model import Scorecard
from membench.settings import Settings
from membench.spec import Mark, RunSpec, SystemSpec
from membench.store.database import open_database
from membench.store.plan import Original
from membench.store.runs import list_runs

_LOCATION_OPTION = re.compile(r"url|uri|host|endpoint|address|proxy|dsn|path|dir|folder|file", re.IGNORECASE)
_URL_OR_PATH = re.compile(r"://|^\s*(?:[/\\~.]|[A-Za-z]:[/\\])")
_OWN_ADAPTERS = "To repeat it all the same, name the systems yourself: membench repeat FILE --adapter SPEC"


@dataclass(frozen=True)
class Repeat:
    """The run that reproduces a scorecard."""

    spec: RunSpec
    notes: list[str]  # How it differs from the original.


def plan_repeat(
    card: Scorecard,
    settings: Settings,
    *,
    data: str | None = None,
    adapters: Sequence[SystemSpec] = (),
    **terms: Any,
) -> Repeat:
    """Plan the run that repeats a scorecard, or raise `InputError` if that would be unsafe.

    `data` and `adapters` are the user's own, and replace the scorecard's. `terms` are the user's budget,
    prices and model options.
    """
    disclosed = card.disclosure.spec
    if card.run.kind == "answers":
        raise InputError(
            "These answers were made elsewhere, so membench cannot make them again. "
            "To judge them again, export them as hypotheses and use `membench score`."
        )
    if not disclosed:
        raise InputError(
            "This scorecard discloses no single run's settings. Repeat each of its runs instead."
        )
    disclosed = disclosed | _own_paths(card, settings)
    fields = {name: disclosed[name] for name in RunSpec.marked(Mark.EXPERIMENT) if name in disclosed}
    spec = RunSpec(**fields).changed(cache=False, name=f"Repeat of {card.run.id[:40]}")
    if spec.reader_model:
        spec = spec.changed(answer_model=spec.reader_model, **_judge(card))
    if any(is_local_program(model.strip()) for model in (spec.answer_model or "", *spec.judge_models)):
        raise InputError(
            "A model of this scorecard is a local command, and membench runs no command from a scorecard. "
            "If you trust it, start the run yourself with `membench run`."
        )
    theirs, spec = format_model_options(spec.model_options), spec.amended(**terms)
    own = format_model_options(terms.get("model_options", {}))
    merged = format_model_options(spec.model_options)
    for name, _, value in (text.partition("=") for text in merged if text not in own):
        option = name.rpartition(":")[2]
        if problem := _problem_with(option, value):
            raise InputError(
                f"The model option {option} {problem}. "
                f"To use it, give it yourself: --model-option {name}=VALUE"
            )
    if not adapters:
        _refuse_untrusted_systems(spec, settings)
    notes = []
    if format_model_options(spec.redacted().model_options) != theirs:
        notes.append("The model options are not the original's.")
    errata = _errata(card, disclosed.get("errata"))
    if card.disclosure.errata and not errata:
        notes.append("The original's errata file is not here, so no gold is flagged as faulty.")
    if card.run.pass_number and card.judging and card.judging.source != "judge":
        notes.append("The original's verdicts were imported. The repeat uses its last judge.")
    if card.disclosure.gold_edits:
        notes.append(
            "The original's golds were edited after it ran. A repeat uses those of the data, so it "
            "cannot confirm the original."
        )
    if card.disclosure.overrides:
        notes.append("The original's overrides are not repeated.")
    spec = spec.changed(
        adapters=adapters or spec.adapters, data=data or _data(card, disclosed.get("data")), errata=errata
    )
    return Repeat(spec, notes)


def as_original(card: Scorecard, source: str) -> Original:
    """Describe the scorecard for its repeat to store. `source` is the id that it has in this home."""
    setup = card.disclosure
    return Original(id=card.run.id, source=source, sha256=setup.dataset.sha256, looks=setup.looks)


def _own_paths(card: Scorecard, settings: Settings) -> dict[str, str]:
    """Look up the full paths of the data and errata, if the run was made here. A scorecard has only names."""
    runs = list_runs(open_database(settings.database)) if settings.database.exists() else []
    return {
        name: str(path)
        for run in runs
        for name in ("data", "errata")
        if run.id == card.run.id
        and (given := run.spec_json.get(name))
        and _exists_locally(str(path := Path(run.plan.directory, given)))
    }


def _judge(card: Scorecard) -> dict[str, Any]:
    """Return the settings of the judge behind the headline, which a later pass may have changed."""
    passes = [each for each in card.disclosure.judges if each.source == "judge"]
    if not passes:
        return {}
    judging = next((each for each in passes if each.pass_number == card.run.pass_number), passes[-1])
    return {
        "judge_models": judging.models,
        "judge_style": judging.style,
        "double_check": judging.double_check,
        "judge_prompt": judging.own_prompt,
    }


def _refuse_untrusted_systems(spec: RunSpec, settings: Settings) -> None:
    try:
        require_no_local_code(spec, settings)
    except InputError as error:
        raise InputError(f"membench runs no code from a scorecard. {error} {_OWN_ADAPTERS}") from None
    for system in spec.adapters:
        for name, value in system.options.items():
            if problem := _problem_with(name, value):
                raise InputError(f"The option {name} of {system.adapter} {problem}. {_OWN_ADAPTERS}")


def _problem_with(option: str, value: str) -> str | None:
    if REDACTED in value:
        return "is secret, so the scorecard does not hold it"
    if is_local_program(value.strip()):
        return "is a local command, and membench runs no command from a scorecard"
    if _LOCATION_OPTION.search(option) or _URL_OR_PATH.search(value):
        return "names a server or a file, and a scorecard may not choose where your keys and data go"
    return None


def _data(card: Scorecard, original: Any) -> str | None:
    """Choose the data: the original's path if it is here (its hash is checked), or the pinned download."""
    dataset = card.disclosure.dataset
    if original is None:
        return None
    if _exists_locally(original):
        return str(original)
    benchmark = known_benchmark(dataset.name)
    if dataset.pinned and benchmark and not benchmark.needs_data:
        return None
    raise InputError(
        f"The run's data was {original}. Give your copy with --data; its SHA-256 must be {dataset.sha256}."
    )


def _errata(card: Scorecard, original: Any) -> str | None:
    if _exists_locally(original):
        return str(original)
    benchmark = known_benchmark(card.disclosure.dataset.name)
    used = (card.disclosure.errata or {}).get("sha256")
    return "pinned" if benchmark and benchmark.errata and benchmark.errata.sha256 == used else None


def _exists_locally(path: Any) -> bool:
    # Windows logs in to the named server merely to look at a path that starts with two slashes.
    if not isinstance(path, str) or re.match(r"[/\\]{2}|[/\\]\?\?", path):
        return False
    return os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113 - Path raises for impossible names.
