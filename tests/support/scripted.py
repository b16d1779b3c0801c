"""A memory system that logs its calls to a folder, and misbehaves while a fault's file is there."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from membench import Hit


class Scripted:
    name = "scripted"
    reopenable = True

    def __init__(self, folder: str, hits: int = 0, api_key: str = ""):
        self._folder, self._hits, self._key = Path(folder), hits, api_key

    def open(self, context):
        self._namespace, self._file = context.namespace, context.workspace / "turns.json"
        self._turns = json.loads(self._file.read_text(encoding="utf-8")) if context.reopened else []

    def load_sessions(self, sessions):
        self._enter("load")
        self._turns += [turn for session in sessions for turn in session["turns"]]
        self._file.write_text(json.dumps(self._turns), encoding="utf-8")

    def search(self, query):
        self._enter("search")
        words = set(query.text.lower().split())
        ranked = sorted(self._turns, key=lambda turn: -len(words & set(turn["text"].lower().split())))
        return [Hit(turn["text"], [turn["id"]]) for turn in ranked[: self._hits or query.k]]

    def _enter(self, call):
        child = None
        if (self._folder / f"hang-{call}").exists():
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"]).pid
        entry = {"call": call, "namespace": self._namespace, "pid": os.getpid(), "child": child}
        with (self._folder / "calls.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")
        if child:
            time.sleep(120)
        if (self._folder / f"fail-{call}").exists():
            raise RuntimeError(f"{call} broke for the key {self._key}")


class Hosted(Scripted):
    """Like a vendor, it still answers from a namespace that was emptied."""

    def delete(self):
        self._file.write_text("[]", encoding="utf-8")
        self._enter("delete")


class Script:
    """The test's side of a `Scripted` system."""

    def __init__(self, folder):
        self._folder = Path(folder).absolute()
        self._folder.mkdir()

    def spec(self, options="", system="Scripted"):
        return f'{__file__}:{system}:folder="{self._folder}"' + (f",{options}" if options else "")

    def start(self, fault):
        (self._folder / fault).touch()

    def end(self, fault):
        (self._folder / fault).unlink()

    def calls(self, name):
        log = self._folder / "calls.jsonl"
        lines = log.read_text(encoding="utf-8").split("\n")[:-1] if log.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["call"] == name]
