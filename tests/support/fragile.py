"""Memory systems that crash, hang or lean on their context. They need the standard library only."""

import asyncio
import ctypes
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from membench import Hit


def note(event):
    with Path("events").open("a", encoding="utf-8") as file:
        file.write(f"{event} {os.getpid()}\n")


def pids(event):
    lines = Path("events").read_text(encoding="utf-8").split("\n")[:-1] if Path("events").exists() else []
    return [int(line.split()[1]) for line in lines if line.split()[0] == event]


def users(count, questions=1):
    """Writes a data set of users who each state one drink, and returns the fields that run it."""
    cases = [
        {
            "id": f"u{n}",
            "sessions": [{"turns": [{"id": "a", "speaker": "Ada", "text": f"I like drink{n}."}]}],
            "questions": [
                {
                    "id": f"u{n}q{q}",
                    "question": f"Drink of u{n}q{q}?",
                    "answer": f"drink{n}",
                    "evidence": ["a"],
                }
                for q in range(questions)
            ],
        }
        for n in range(count)
    ]
    Path("users.json").write_text(json.dumps(cases), encoding="utf-8")
    return {"benchmark": "custom", "data": "users.json"}


def fragile(name="Fragile", options=""):
    return f"{__file__}:{name}" + (f":{options}" if options else "")


class Fragile:
    """Ends its process in the way `how` when a question or a turn contains `on`."""

    name = "fragile"

    def __init__(self, on="never", how="segfault", together=1):
        self._on, self._how, self._together, self._turns = on, how, together, []

    def load_sessions(self, sessions):
        note("load")
        self._turns += [turn for session in sessions for turn in session["turns"]]
        self._fail_if_told(self._turns[0]["text"])

    def search(self, query):
        note("search")
        while len(pids("search")) < self._together:
            time.sleep(0.005)
        self._fail_if_told(query.text)
        while self._together > 1 and not pids("fail"):
            time.sleep(0.005)
        time.sleep(0.2 if self._together > 1 else 0)
        return [Hit(turn["text"], [turn["id"]]) for turn in self._turns]

    def _fail_if_told(self, text):
        if self._on not in text:
            return
        if self._how == "hang":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
            Path("child").write_text(str(child.pid), encoding="utf-8")
        note("fail")
        if self._how == "hang":
            ctypes.PyDLL(None).sleep(120)  # Holds the interpreter's lock.
        os._exit(3) if self._how == "exit" else os.kill(os.getpid(), signal.SIGSEGV)


class Reopenable(Fragile):
    reopenable = True

    def open(self, context):
        self._save, self._turns = context.save_state, list(context.state.get("turns", []))

    def load_sessions(self, sessions):
        super().load_sessions(sessions)
        self._save({"turns": self._turns})


class Remote(Fragile):
    """Leaves a file for each namespace outside its folder."""

    def open(self, context):
        self._file = Path(context.namespace)
        self._file.touch()

    def delete(self):
        self._file.unlink()


class Greedy(Fragile):
    def load_sessions(self, sessions):
        super().load_sessions(sessions)
        began = time.process_time()
        assert b"x" * 150_000_000
        while time.process_time() - began < 0.3:
            pass


class Async:
    """Holds a SQLite handle, which only its own thread may use, and mixes plain and async methods."""

    def __init__(self):
        self._loop, self._db = asyncio.get_running_loop(), sqlite3.connect(":memory:")
        self._db.execute("CREATE TABLE turn (text, id, session)")

    def load_sessions(self, sessions):
        rows = [(turn["text"], turn["id"], one["id"]) for one in sessions for turn in one["turns"]]
        self._db.executemany("INSERT INTO turn VALUES (?, ?, ?)", rows)

    async def search(self, query):
        assert asyncio.get_running_loop() is self._loop
        if query.text == "exit":
            sys.exit(1)
        return [Hit(text, [id_]) for text, id_, _ in self._db.execute("SELECT * FROM turn")]

    async def forget(self, session_ids):
        self._db.executemany("DELETE FROM turn WHERE session = ?", [(one,) for one in session_ids])

    async def delete(self):
        note("delete")
        self._db.execute("DELETE FROM turn")


class Concurrent:
    """No search returns until four are under way."""

    thread_safe = True

    def __init__(self):
        self._barrier = asyncio.Barrier(4)

    async def load_sessions(self, sessions):
        self._turn = sessions[0]["turns"][0]

    async def search(self, query):
        await self._barrier.wait()
        yield Hit(self._turn["text"], [self._turn["id"]])


class Curious:
    """Answers with what its context gave it."""

    def open(self, context):
        self._context = context

    def load_sessions(self, sessions):
        self._context.warn("Careful.")

    def answer(self, question):
        context, attempts = self._context, []
        models = context.models

        def flaky():
            attempts.append(1)
            if len(attempts) < 3:
                raise ConnectionError("reset")
            return {"not", "json"}

        try:
            models.chat(models.default_model, "Hello?", parse=int, max_tokens=5)
        except Exception as error:
            rejected = type(error).__name__
        reply = models.chat(models.default_model, "Hello?", parse=lambda text: {len(text)}, max_tokens=5)
        facts = {
            "rejected": rejected,
            "parsed": reply.value == {len(reply.raw)},
            "retrier": [sorted(models.retrier("vendor").call(flaky)), len(attempts)],
            "vectors": len(models.embed("text-embedding-3-small", ["a", "b"])),
            "proxy": models.proxy().base_url.startswith("http://127.0.0.1"),
            "key": len(context.settings.openai_api_key.get_secret_value()),
            "url": context.settings.endpoint("answer").base_url,
            "workspace": context.workspace.is_dir(),
            "halted": models.halted,
            "prefix": sys.prefix,
        }
        return json.dumps(facts)
