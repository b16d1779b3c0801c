"""Lets the instances in one process share a resource, such as an audit's store, until the last is closed."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")


class SharedResources(Generic[T]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[Hashable, tuple[T, ExitStack]] = {}
        self._users: Counter[Hashable] = Counter()

    @contextmanager
    def use(self, key: Hashable | None, make: Callable[[], AbstractContextManager[T]]) -> Iterator[T]:
        """The resource of this key, made if nobody has it open. With no key it is the caller's alone."""
        if key is None:
            with make() as resource:
                yield resource
            return
        with self._lock:
            if key not in self._open:
                stack = ExitStack()
                self._open[key] = stack.enter_context(make()), stack
            self._users[key] += 1
        try:
            yield self._open[key][0]
        finally:
            with self._lock:
                self._users[key] -= 1
                if not self._users[key]:
                    del self._users[key]
                    self._open.pop(key)[1].close()
