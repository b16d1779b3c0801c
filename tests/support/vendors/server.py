"""What every stand-in does: routing, keys, 429s, faults, late indexing and paging."""

import json
import re
import threading
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

from tests.support.model_server import ModelServer, Raw, _Handler, words


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: dict
    headers: object


class Refused(Exception):
    def __init__(self, status, message):
        self.reply = Raw(status, {"detail": message, "message": message, "error": message})


def require(condition, message, status=400):
    if not condition:
        raise Refused(status, message)


def found(table, key):
    require(key in table, f"{key} not found", 404)
    return table[key]


def route(method, pattern):
    """Each `*` in the pattern is passed to the method, after the request."""

    def mark(function):
        function.route = (method, re.compile(pattern.replace("*", "([^/]+)")))
        return function

    return mark


def new_id():
    return str(uuid4())


def remove_where(items, unwanted):
    """In place, since an index knows a list by its identity. Returns how many went."""
    before = len(items)
    items[:] = [item for item in items if not unwanted(item)]
    return before - len(items)


def ranked(query, items, field):
    asked = words(query)
    return sorted(items, key=lambda item: -len(asked & words(item[field])))


def page_of(items, start, size, most):
    require(1 <= int(size) <= most, f"a page holds 1 to {most} items")
    return items[int(start) : int(start) + int(size)]


class Job:
    """Background work whose result appears only when it has been polled often enough."""

    def __init__(self, server, publish):
        self.id, self._publish = new_id(), publish
        self.polls_left, self._fails = server.polls_needed, server.jobs_fail

    def poll(self, running, failed, succeeded):
        self.polls_left -= 1
        if self.polls_left > 0:
            return running
        if self._fails:
            return failed
        self.finish()
        return succeeded

    def finish(self):
        publish, self._publish = self._publish, lambda: None
        publish()


class Vendor(ModelServer):
    """`fault` is asked about each request first, and `after` once it has taken effect.

    Either may return a `Raw` to send in place of the real reply.
    """

    key = "vendor-key-0123456789abcdef"
    scheme = "Bearer"
    prefix = ""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _VendorHandler
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.refusals, self.jobs = [], [], {}
        self.polls_needed, self.jobs_fail, self.throttle_every = 2, False, 0
        self.index_lag = 1  # Searches after a write that still see the index as it was.
        self._indexes = {}
        self.fault = self.after = lambda request: None
        self._lock = threading.Lock()
        self._routes = [
            getattr(self, name) for name, each in vars(type(self)).items() if hasattr(each, "route")
        ]

    def sent(self, method, ending):
        return [each for each in self.requests if each.method == method and each.path.endswith(ending)]

    def start_job(self, publish):
        job = Job(self, publish)
        self.jobs[job.id] = job
        return job.id

    def indexed(self, memories):
        """What a search sees of this list: it catches up only after `index_lag` searches."""
        _, size, waited = self._indexes.get(id(memories), (memories, 0, 0))
        if size < len(memories):
            size, waited = (len(memories), 0) if waited >= self.index_lag else (size, waited + 1)
        self._indexes[id(memories)] = (memories, min(size, len(memories)), waited)
        return memories[:size]

    def respond(self, request):
        if fault := self.fault(request):
            return fault
        with self._lock:
            self.requests.append(request)
            if self.throttle_every and len(self.requests) % self.throttle_every == 0:
                return Raw(429, {"detail": "Too many requests"}, {"Retry-After": "0"})
            try:
                reply = Raw(body=self._dispatch(request))
            except Refused as refusal:
                self.refusals.append(refusal.reply)
                return refusal.reply
        return self.after(request) or reply

    def _dispatch(self, request):
        require(
            not self.key or request.headers["Authorization"] == f"{self.scheme} {self.key}",
            "Invalid API key",
            401,
        )
        require(request.path.startswith(self.prefix), "No such API", 404)
        for handler in self._routes:
            method, pattern = handler.route
            if method == request.method and (
                match := pattern.fullmatch(request.path.removeprefix(self.prefix))
            ):
                return handler(request, *match.groups())
        raise Refused(405, f"No route for {request.method} {request.path}")


class _VendorHandler(_Handler):
    def do_GET(self):
        payload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        self._send(
            self.server.respond(
                Request(self.command, url.path, query, json.loads(payload or "{}"), self.headers)
            )
        )

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET
