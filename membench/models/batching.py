"""Groups items into batches that fit one request."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batched(
    items: Iterable[T], max_items: int, max_size: int, size_of: Callable[[T], int]
) -> Iterator[list[T]]:
    """Split items into batches, in order. An item that is too large gets a batch of its own."""
    batch: list[T] = []
    filled = 0
    for item in items:
        size = size_of(item)
        if batch and (len(batch) == max_items or filled + size > max_size):
            yield batch
            batch, filled = [], 0
        batch.append(item)
        filled += size
    if batch:
        yield batch
