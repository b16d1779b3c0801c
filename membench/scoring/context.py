"""Formats hits as the reader's context, and measures it."""

from collections.abc import Iterable, Iterator

from membench.models.tokens import size_in_bytes, tokens_in_bytes
from membench.records import Hit


def render_context(hits: Iterable[Hit], *, grouped: bool = False) -> str:
    """Write the reader's context, with one entry for each hit that gives its rank and date.

    If `grouped`, hits of one date stand under one heading, so that dates do not crowd out short memories.
    """
    groups: dict[str, list[str]] = {"": []}  # Those without a heading come first, so under none.
    for heading, entry in _entries(hits, grouped):
        groups.setdefault(heading, []).append(entry)
    return "".join(heading + "".join(entries) for heading, entries in groups.items())


def context_sizes(hits: Iterable[Hit], *, grouped: bool = False) -> Iterator[int]:
    """Yield the tokens of the context that holds the first hit, then the first two, and so on."""
    size, headings = 0, {""}
    for heading, entry in _entries(hits, grouped):
        size += size_in_bytes(entry if heading in headings else heading + entry)
        headings.add(heading)
        yield tokens_in_bytes(size)


def curve_sizes(budget: int) -> list[int]:
    """List the sizes of context at which a run with this context size measures Found."""
    return sorted({max(budget // 8, 1), max(budget // 4, 1), max(budget // 2, 1), budget, 2 * budget})


def _entries(hits: Iterable[Hit], grouped: bool) -> Iterator[tuple[str, str]]:
    """Yield each hit's heading and entry. Its date is added unless its text shows that day already."""
    for rank, hit in enumerate(hits, 1):
        if not hit.date or hit.date[:10] in hit.text:
            yield "", f"[{rank}] {hit.text}\n"
        elif grouped:
            yield f"From {hit.date[:16].replace('T', ' ')}:\n", f"[{rank}] {hit.text}\n"
        else:
            yield "", f"[{rank}] ({hit.date}) {hit.text}\n"
