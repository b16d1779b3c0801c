"""Formats hits as the reader's context. The same text is used to measure their size."""

from collections.abc import Iterable

from membench.records import Hit


def render_hit(rank: int, hit: Hit) -> str:
    """The hit's date is added unless its text shows that day already."""
    dated = f"({hit.date}) " if hit.date and hit.date[:10] not in hit.text else ""
    return f"[{rank}] {dated}{hit.text}\n"


def render_context(hits: Iterable[Hit]) -> str:
    return "".join(render_hit(rank, hit) for rank, hit in enumerate(hits, 1))
