"""A small REST memory service, and checks for adapters that a config maps."""

import itertools
import re
from pathlib import Path

from membench import Query
from tests.conftest import ROOT
from tests.support.adapters import Record, opened, session
from tests.support.model_server import Raw
from tests.support.vendors.server import Vendor, found, ranked, require, route

PAGE = (ROOT / "docs" / "your-own-adapter.md").read_text(encoding="utf-8")
HISTORY = [
    session(1, "2023-05-08T13:56:00", "Ines: My parrot is Quill.", "Omar: My clock is Tock."),
    session(2, None, "Ines: My kayak is Wavecrest."),
]


def example(file):
    """The code block that follows the file's name in the docs."""
    return re.search(rf"`{re.escape(file)}`[^\n]*:\n\n```\w+\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[1]


def written(file, text):
    Path(file).write_text(text, encoding="utf-8")
    return file


def held(memory):
    hits = memory.search(Query("parrot clock kayak", 10))
    return {name for name in ("Quill", "Tock", "Wavecrest") for hit in hits if name in hit.text}


def assert_forgets_and_deletes(spec, *, reopens=True, **context):
    """A neighbour with the same words and ids keeps them."""
    record = Record()
    with opened(spec, **context) as neighbour:
        neighbour.load_sessions(HISTORY)
        with opened(spec, record=record, keep=True, **context) as user:
            user.load_sessions(HISTORY)
            user.forget([])
            user.forget(["s1", "unknown"])
            assert held(user) == {"Wavecrest"}
            if not reopens:
                user.delete()
                assert held(user) == set()
        with opened(spec, record=record, reopened=True, **context) as user:
            user.delete()
            assert held(user) == set()
        assert held(neighbour) == {"Quill", "Tock", "Wavecrest"}


class NotesService(Vendor):
    def __init__(self):
        super().__init__()
        self.users, self._ids = {}, itertools.count(1)

    def respond(self, request):
        reply = super().respond(request)
        return Raw(201, reply.body) if (request.method, reply.status) == ("POST", 200) else reply

    @route("POST", "/users/*/notes")
    def add(self, request, user):
        require(isinstance(request.body["text"], str), "text must be a string")
        note = {"id": next(self._ids), "text": request.body["text"]}
        self.users.setdefault(user, {})[str(note["id"])] = note
        return {"id": note["id"]}

    @route("GET", "/users/*/notes")
    def search(self, request, user):
        notes = ranked(request.query["q"], self.users.get(user, {}).values(), "text")
        return {"notes": notes[: int(request.query["limit"])]}

    @route("DELETE", "/users/*/notes/*")
    def forget(self, request, user, note):
        found(found(self.users, user), note)
        return self.users[user].pop(note)

    @route("DELETE", "/users/*")
    def delete(self, request, user):
        found(self.users, user)
        return self.users.pop(user)
