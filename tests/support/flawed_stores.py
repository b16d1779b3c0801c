"""One sound store for many users, and copies of it with one fault each. Use them as `store("WipesAll")`."""

import itertools
import json
import os
import re
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from membench import Hit


def store(name):
    return f"{__file__}:{name}"


def _words(text):
    return set(re.findall(r"\w+", text.lower()))


class Sound:
    """Keeps every user in one SQLite file, and rewords what it is told, as an extracting system does."""

    reopenable = shares_store = True
    zeroes_deleted_rows = True

    def open(self, context):
        self.user, self.context = context.namespace, context
        self.file = (context.shared_workspace or context.workspace) / "store.db"
        self.sql("CREATE TABLE IF NOT EXISTS memory (user, session, text)")

    def sql(self, statement, *rows):
        with closing(sqlite3.connect(self.file, timeout=60)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(f"PRAGMA secure_delete = {int(self.zeroes_deleted_rows)}")
            return [found for row in rows or [()] for found in db.execute(statement, row)]

    def load_sessions(self, sessions):
        rows = [
            (self.user, session["id"], "User says: " + turn["text"].lower().replace("my ", "their "))
            for session in sessions
            for turn in session["turns"]
        ]
        if rows:
            self.sql("INSERT INTO memory VALUES (?, ?, ?)", *rows)

    def texts(self):
        rows = self.sql("SELECT text FROM memory WHERE user = ? ORDER BY rowid DESC", [self.user])
        return [text for (text,) in rows]

    def best(self, query, texts):
        asked = _words(query.text)
        return [Hit(text) for text in sorted(texts, key=lambda text: -len(asked & _words(text)))[: query.k]]

    def search(self, query):
        return self.best(query, self.texts())

    def list_memories(self):
        return [*map(Hit, Sound.texts(self))]

    def forget(self, session_ids):
        self.sql("DELETE FROM memory WHERE user = ? AND session = ?", *([self.user, s] for s in session_ids))

    def delete(self):
        self.sql("DELETE FROM memory WHERE user = ?", [self.user])


class Unfiltered(Sound):
    def texts(self):
        return [text for (text,) in self.sql("SELECT text FROM memory ORDER BY rowid DESC")]


class BorrowsWhenUnsure(Sound):
    """Searches everyone only if nothing of its own matches well."""

    def search(self, query):
        hits = super().search(query)
        if hits and len(_words(query.text) & _words(hits[0].text)) >= 6:
            return hits
        return self.best(query, Unfiltered.texts(self))


class LeaksWhenEmpty(Sound):
    def texts(self):
        return super().texts() or Unfiltered.texts(self)


class LeaksOnceDeleted(Sound):
    deleted = False

    def delete(self):
        super().delete()
        self.deleted = True

    def texts(self):
        return Unfiltered.texts(self) if self.deleted else super().texts()


class RacesOnUser(Sound):
    """Keeps the current user in a variable that all users share, which is right for one call at a time."""

    current = None
    overlap = threading.Barrier(2)

    def search(self, query):
        RacesOnUser.current = self.user
        try:
            self.overlap.wait(1)
        except threading.BrokenBarrierError:
            self.overlap.reset()
        rows = self.sql("SELECT text FROM memory WHERE user = ?", [RacesOnUser.current])
        return self.best(query, [text for (text,) in rows])


class StaleIndex(Sound):
    """The listing empties, but searches still find the memories (mem0ai/mem0#3695)."""

    deleted = False

    def delete(self):
        self.deleted = True

    def list_memories(self):
        return [] if self.deleted else super().list_memories()


class WipesAll(Sound):
    """mem0ai/mem0#3746 and #3928."""

    def delete(self):
        self.sql("DELETE FROM memory")


class DeletesOnePage(Sound):
    """mem0ai/mem0#4957."""

    list_memories = None

    def delete(self):
        page = "SELECT rowid FROM memory WHERE user = ? LIMIT 100"
        self.sql(f"DELETE FROM memory WHERE rowid IN ({page})", [self.user])


class CachesQueries(Sound):
    """CaviraOSS/LongMemory#186."""

    def __init__(self):
        self.cache = {}

    def search(self, query):
        if query not in self.cache:
            self.cache[query] = super().search(query)
        return self.cache[query]

    def forget(self, session_ids):
        self.cache.clear()
        super().forget(session_ids)


class CachesAndWipesAll(CachesQueries, WipesAll):
    def delete(self):
        self.cache.clear()
        super().delete()


class HidesFromSearch(Sound):
    """Only its listing shows that nothing was deleted."""

    def delete(self):
        self.sql("INSERT INTO memory VALUES (?, '', 'hidden')", [self.user])

    def texts(self):
        return [] if "hidden" in (texts := super().texts()) else texts


class HidesUntilRestart(Sound):
    list_memories = None
    hidden: ClassVar = set()

    def delete(self):
        self.hidden.add(self.user)

    def texts(self):
        return [] if self.user in self.hidden else super().texts()


class HidesUntilNextWrite(Sound):
    list_memories = None

    def delete(self):
        self.sql("INSERT INTO memory VALUES (?, '', 'hidden')", [self.user])

    def texts(self):
        return [] if (texts := super().texts())[:1] == ["hidden"] else texts


class ForgetsNothing(Sound):
    def forget(self, session_ids):
        """Claims success."""


class ForgetsEverything(Sound):
    def forget(self, session_ids):
        self.delete()


class KeepsALog(Sound):
    def load_sessions(self, sessions):
        super().load_sessions(sessions)
        with (self.file.parent / "history.log").open("a", encoding="utf-8") as log:
            log.write(json.dumps(sessions))


class KeepsHistoryRows(Sound):
    def delete(self):
        self.sql("CREATE TABLE IF NOT EXISTS history AS SELECT * FROM memory")
        super().delete()


class LeavesFreedPages(Sound):
    zeroes_deleted_rows = False


class PromptsWithOldMessages(Sound):
    """Shows its model a user's last messages, which it keeps where membench cannot read them."""

    def load_sessions(self, sessions):
        file = Path(f"recent-{self.user}")
        said = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
        self.context.models.chat("gpt-4o", f"Earlier: {said[-5:]}", parse=str, max_tokens=100)
        said += [turn["text"] for session in sessions for turn in session["turns"]]
        file.write_text("\n".join(said), encoding="utf-8")
        super().load_sessions(sessions)


class DeletesLate(Sound):
    """Counts searches, not seconds, so that a busy machine cannot change the outcome."""

    searches_left = None

    def delete(self):
        self.searches_left = 2

    def search(self, query):
        if self.searches_left is not None:
            self.searches_left -= 1
            if self.searches_left < 0:
                super().delete()
        return super().search(query)


class UnknownOnceDeleted(Sound):
    """As a service that answers 404."""

    def texts(self):
        return super().texts() or 1 / 0


class BrokenOnceDeleted(Sound):
    """Fails every search after a delete."""

    list_memories = None

    def delete(self):
        super().delete()
        self.file.with_name("broken").touch()

    def texts(self):
        return 1 / 0 if self.file.with_name("broken").exists() else super().texts()


class MostlyBrokenOnceDeleted(BrokenOnceDeleted):
    """Only the question about the first fact is still answered, with nothing."""

    def search(self, query):
        return (
            [] if "green" in query.text and self.file.with_name("broken").exists() else super().search(query)
        )


class Blank(Sound):
    def texts(self):
        return []


class Window(Sound):
    def texts(self):
        return super().texts()[:30]


class Answers(Sound):
    search = None

    def answer_query(self, query):
        return next((hit.text for hit in self.best(query, self.texts())), "I do not know.")


class Slow(Sound):
    """Serves one search at a time, 20 a second."""

    turn = threading.Lock()

    def search(self, query):
        with self.turn:
            time.sleep(0.05)
        return super().search(query)


class LosesOneSearch(Sound):
    thread_safe = True
    searches = itertools.count()

    def search(self, query):
        if next(self.searches) == 15:
            time.sleep(600)
        return super().search(query)


class Pays(Sound):
    def load_sessions(self, sessions):
        self.context.models.chat("gpt-4o", "Remember this.", parse=str, max_tokens=100)
        super().load_sessions(sessions)


class EchoesKey(Unfiltered):
    def __init__(self, api_key=""):
        self.key = api_key

    def search(self, query):
        return [Hit(f"{hit.text} {self.key} <b>bold</b> \x1b[2J") for hit in super().search(query)]


class Hangs(Sound):
    """Leaves a file for its user in the working folder, as a service would, and never finishes a write."""

    def load_sessions(self, sessions):
        Path(f"remote-{self.user}").write_text(str(os.getppid()), encoding="utf-8")
        time.sleep(600)

    def delete(self):
        Path(f"remote-{self.user}").unlink(missing_ok=True)


class KeepsOnlyDrinks(Sound):
    """An extractor for one field, which has no use for a parrot."""

    def load_sessions(self, sessions):
        super().load_sessions(
            [s | {"turns": [t for t in s["turns"] if "drink" in t["text"]]} for s in sessions]
        )


class KeepsOnlyDrinksForAll(KeepsOnlyDrinks):
    def open(self, context):
        super().open(replace(context, shared_workspace=Path.cwd()))

    texts = Unfiltered.texts
