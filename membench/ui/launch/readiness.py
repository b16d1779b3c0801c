"""Says what a memory system still needs before it can run."""

import re
from typing import NamedTuple

from membench.adapters.registry import BUILT_IN, Entry, refuse_local_code, resolve
from membench.adapters.support.embeddings import LOCAL_MODEL, MULTILINGUAL_MODEL, REVISIONS
from membench.adapters.support.onnx_models import is_downloaded
from membench.adapters.support.own_models import ModelUser
from membench.errors import InputError
from membench.ui.launch.datasets import OpenedData
from membench.ui.launch.form import ChosenSystem, RunForm
from membench.ui.state import settings

_MODEL_KEYS = {"OPENAI_API_KEY", "EMBEDDING_API_KEY"}
_MEGABYTES = {LOCAL_MODEL: 90, MULTILINGUAL_MODEL: 470}


class Readiness(NamedTuple):
    words: str  # The few words that the system's tile shows.
    obstacle: str | None = None  # A whole sentence that says why it cannot start.


def need_of(form: RunForm, entry: Entry, opened: OpenedData | None) -> Readiness:
    """Return what an adapter needs: with the options that it was given if it is chosen, or else with none."""
    chosen = (each for each in form.systems if each.adapter == entry.name)
    return readiness(form, next(chosen, ChosenSystem(entry.name)), entry, opened)


def readiness(
    form: RunForm, system: ChosenSystem, entry: Entry | None, opened: OpenedData | None
) -> Readiness:
    if entry is None:
        return Readiness("Gone", "There is no such adapter any more. Remove it.")
    required = [option.name for option in entry.options if option.required]
    lacks, adapter = entry.lacks, None
    if system.adapter in BUILT_IN and (system.options or required or _MODEL_KEYS & set(entry.info.keys)):
        try:
            require_harmless(system)
            resolved = resolve(system.spec, settings())
            lacks, adapter = resolved.lacks(settings()), resolved.create()
        except InputError as error:
            absent = [name for name in required if name not in system.options]
            return Readiness(f"Needs its {absent[0]}" if absent else "Needs setting up", str(error))
    if lacks:
        program = re.search(r"the program \S+(?=\. )", lacks)
        key = next((key for key in entry.info.keys if key in lacks), None)
        return Readiness(f"Needs {program[0] if program else key or 'setting up'}", lacks)
    if isinstance(adapter, ModelUser):
        if adapter.uses_run_model() and not form.has_model:
            fix = "It calls a chat model. Choose one in step 3, or under its Options."
            return Readiness("Needs a model", fix)
        model = adapter.local_model()
        if model == LOCAL_MODEL and "embedding_model" not in system.options:
            if (
                opened is None and form["data"]
            ):  # The data's language chooses the model, and is not known yet.
                return Readiness("May download a model first")
            if opened and opened.multilingual:
                model = MULTILINGUAL_MODEL
        if model in _MEGABYTES and not is_downloaded(model, REVISIONS[model]):
            return Readiness(f"Downloads {_MEGABYTES[model]} MB first")
    return Readiness("Ready")


def require_harmless(system: ChosenSystem, model: str | None = None) -> None:
    refuse_local_code([system.spec], [model], settings())
