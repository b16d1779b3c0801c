"""Selects a run's questions. Draws are ordered by SHA-256, so no Python version can change them."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from membench.benchmarks.protocol import Benchmark, Dataset, QuestionRef
from membench.benchmarks.reading.fields import field_key
from membench.errors import InputError
from membench.spec import RunSpec

_LISTED = 20
NOTHING_LEFT_OUT = "The limit and the filters leave out no question of the standard set."


@dataclass(frozen=True)
class Selection:
    questions: list[QuestionRef]  # In file order.
    categories: list[str]  # Those that the filter allows and the data has, in display order.
    narrowed: list[str]  # Why this is less than the benchmark's standard set; empty if it is not.


def select(benchmark: Benchmark, dataset: Dataset, spec: RunSpec, repeat: int = 0) -> Selection:
    """Choose a run's questions: filter by category, case and start index, then draw cases, then questions."""
    seed = spec.seed + repeat if spec.resample else spec.seed
    available = categories_of(benchmark, dataset)
    standard = [name for name in available if name not in benchmark.optional_categories]
    asked = {_category_named(name, benchmark, available) for name in spec.categories}
    categories = [name for name in available if name in (asked or standard)]
    left_out = [name for name in standard if name not in categories]
    narrowed = [f"categories left out: {', '.join(left_out)}"] if left_out else []
    questions = [ref for ref in dataset.questions if ref.category in categories]

    def keep_cases(kept: Iterable[str], reason: str) -> list[QuestionRef]:
        wanted = set(kept)
        before = _cases(questions)
        if missing := len(set(before) - wanted):
            narrowed.append(f"{reason}: {len(before) - missing:,} of {len(before):,} cases")
        return [ref for ref in questions if ref.case in wanted]

    cases = _cases(dataset.questions)
    if spec.cases:
        if unknown := sorted(set(spec.cases) - set(cases)):
            raise InputError(f"There is no case {unknown[0]!r}. The cases are: {_listed(cases)}.")
        questions = keep_cases(spec.cases, "a case filter")
    if spec.start >= len(cases):
        raise InputError(f"A start index of {spec.start} skips every case: there are {len(cases):,}.")
    questions = keep_cases(cases[spec.start :], "a start index")
    included = set(spec.include)
    if spec.max_cases:
        first = {ref.case for ref in questions if ref.id in included}
        drawn = sorted(_cases(questions), key=lambda case: (case not in first, _draw_key(seed, "case", case)))
        questions = keep_cases(drawn[: spec.max_cases], "a cap on cases")
    if not questions:
        raise InputError(f"No question passes the filters. The data's categories are: {_listed(available)}.")
    if spec.limit and spec.limit < len(questions):
        narrowed.append(f"a limit: {spec.limit:,} of {len(questions):,} questions")
        questions = stratified(questions, spec.limit, seed, included)
    if lacking := included - {ref.id for ref in questions}:
        raise InputError(f"Cannot include {min(lacking)!r}: the data, a filter or the limit leaves it out.")
    return Selection(questions, categories, narrowed)


def may_narrow(spec: RunSpec, questions: int, cases: int) -> bool:
    """Whether the filters could have left something out of a selection of this size."""
    return (
        bool(spec.categories or spec.cases or spec.start)
        or spec.limit == questions
        or spec.max_cases == cases
    )


def selection_notes(spec: RunSpec, selection: Selection) -> list[str]:
    """Note when the filters left nothing out, so that `verify` can tell that from a concealed filter."""
    fits = may_narrow(spec, len(selection.questions), len(_cases(selection.questions)))
    return [NOTHING_LEFT_OUT] if fits and not selection.narrowed else []


def categories_of(benchmark: Benchmark, dataset: Dataset) -> list[str]:
    """Return the data's categories: the benchmark's own in its order, then others as they first appear."""
    present = dict.fromkeys(ref.category for ref in dataset.questions)
    return [name for name in dict.fromkeys([*benchmark.categories, *present]) if name in present]


def stratified(
    questions: Sequence[QuestionRef], limit: int, seed: int, first: Collection[str] = ()
) -> list[QuestionRef]:
    """Draw `limit` questions as the start of one seeded order, so that a larger limit keeps them all."""
    order = stratified_order(((ref.id, ref.category) for ref in questions), seed, "question")
    chosen = set(sorted(order, key=lambda id_: id_ not in first)[:limit])
    return [ref for ref in questions if ref.id in chosen]


def stratified_order(members: Iterable[tuple[str, str]], seed: int, kind: str) -> list[str]:
    """Orders ids, each given with its stratum, so that every prefix holds the strata in proportion.

    Each stratum is shuffled, and spread evenly along the order (Sainte-Laguë apportionment).
    """
    draws: dict[str, list[tuple[bytes, str]]] = defaultdict(list)
    for name, stratum in members:
        draws[stratum].append((_draw_key(seed, kind, name), name))
    order = sorted(
        (Fraction(2 * rank + 1, len(group)), lot, name)
        for group in draws.values()
        for rank, (lot, name) in enumerate(sorted(group))
    )
    return [name for _, _, name in order]


def _draw_key(seed: int, kind: str, name: str) -> bytes:
    return hashlib.sha256(f"{seed}:{kind}:{name}".encode()).digest()


def _cases(questions: Iterable[QuestionRef]) -> list[str]:
    return list(dict.fromkeys(ref.case for ref in questions))


def _category_named(given: str, benchmark: Benchmark, available: list[str]) -> str:
    if given in available:
        return given
    ids = benchmark.category_ids
    for name in available:
        if field_key(given) in {field_key(name), field_key(ids.get(name, name))}:
            return name
    valid = [f"{name} ({ids[name]})" if name in ids else name for name in available]
    raise InputError(f"The data has no category {given!r}. Its categories are: {_listed(valid)}.")


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
