"""Gives a multilingual embedding model to the systems that would read other languages with an English one."""

from collections import Counter
from collections.abc import Mapping, Sequence

from membench.adapters.registry import ResolvedSystem
from membench.adapters.support.embeddings import LOCAL_MODEL, MULTILINGUAL_MODEL
from membench.benchmarks.protocol import Dataset
from membench.scoring.languages import language_of
from membench.spec import SystemSpec
from membench.store.plan import SystemPlan

_OPTION = "embedding_model"
_SAMPLED_CASES = 30
_FOREIGN_SHARE = 0.1  # Below it, the English model's lead on English counts for more.


def with_embedders(
    given: tuple[SystemSpec, ...],
    systems: Mapping[str, ResolvedSystem],
    dataset: Dataset,
    earlier: Sequence[SystemPlan],
) -> tuple[SystemSpec, ...]:
    """Return the entries with the chosen model as an option, so that the scorecard's command repeats it.

    A system that an `earlier` run gave the English model keeps it, since its results or memories are reused.
    """
    english = {system.name for system in earlier if system.options.get(_OPTION) == LOCAL_MODEL}
    entries = list(given)
    open_to_choice = [
        at
        for at, (name, system) in enumerate(systems.items())
        if system.options.get(_OPTION) == LOCAL_MODEL
        and _OPTION not in entries[at].options
        and name not in english
    ]
    if not open_to_choice or not is_multilingual(dataset):
        return given
    for at in open_to_choice:
        entry = entries[at].model_copy(
            update={"options": entries[at].options | {_OPTION: MULTILINGUAL_MODEL}}
        )
        if entry not in entries:  # Otherwise the user is comparing the two models.
            entries[at] = entry
    return tuple(entries)


def is_multilingual(dataset: Dataset) -> bool:
    if dataset.identity.pinned:  # The benchmarks' own data is English.
        return False
    ids = list(dict.fromkeys(ref.case for ref in dataset.questions))
    cases = map(dataset.case, ids[:: len(ids) // _SAMPLED_CASES + 1])
    told = Counter(
        language_of([turn["text"] for session in case.sessions for turn in session["turns"]])
        for case in cases
    )
    del told[None]
    foreign = told.total() - told["en"]
    return foreign > 0 and foreign >= _FOREIGN_SHARE * told.total()
