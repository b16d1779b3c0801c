"""Connects to Zep Cloud, and makes its repeatable writes, paged reads and waits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from uuid import uuid4

from membench.adapters.support.polling import wait_until
from membench.adapters.vendors.hosted import Hosted
from membench.errors import CallFailed
from membench.settings import Settings

PAGE = 50  # Items in one page of a listing or a search.
_FAILURES = ("partial", "failed", "invalid", "canceled")


class ZepConnection(Hosted):
    """The calls that both storing and searching need."""

    def _connect(self, url: str, key: str | None, settings: Settings) -> None:
        import httpx
        import zep_cloud.client

        self._client = zep_cloud.client.Zep(
            api_key=key,
            base_url=url if url.endswith("/api/v4") else f"{url}/api/v4",
            timeout=settings.timeout_s,
            max_retries=0,
            httpx_client=self._closing.enter_context(httpx.Client(timeout=settings.timeout_s)),
        )

    def _probe(self) -> None:
        self._call(self._client.project.get)

    def _write(self, method: Callable[..., Any], *arguments: Any, **fields: Any) -> Any:
        """Make a write under one idempotency key for all its attempts, which makes it safe to repeat."""
        return self._call(partial(method, *arguments, idempotency_key=str(uuid4()), **fields))

    def _await_task(self, task: Any, what: str, *, brief: bool = False) -> None:
        done = partial(self._succeeded, self._client.task.get, task, what)
        wait_until(done, self._context, what, brief=brief)

    def _succeeded(
        self, get: Callable[[str], Any], uuid: str, what: str, explain: Callable[[str], str] | None = None
    ) -> bool:
        work = self._call(lambda: get(uuid))
        if work.status in _FAILURES:
            reason = getattr(getattr(work, "error", None), "message", None)
            parts = (f"{what} {uuid} ended as {work.status}.", reason, explain and explain(uuid))
            raise CallFailed(" ".join(filter(None, parts)))
        return bool(work.status == "succeeded")

    def _items(self, first_page: Callable[[], Any]) -> Iterator[Any]:
        yield from self._from_page(self._call(first_page))

    def _graph_items(self, first_page: Callable[[], Any]) -> Iterator[Any]:
        yield from self._from_page(self._read(first_page))

    def _from_page(self, page: Any) -> Iterator[Any]:
        """Yield the items of this page and the later ones.

        The SDK's pager would fetch those without retries.
        """
        while page and page.items:
            yield from page.items
            page = self._call(page.get_next) if page.has_next else None
