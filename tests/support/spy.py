"""An adapter that writes down all it is given, to prove that nothing it should not know reaches it."""

import json
import re
import uuid
from dataclasses import asdict
from pathlib import Path

from membench import Hit

_OPAQUE = re.compile(r"[st]\d+[a-z]{12}")


class Spy:
    name = "spy"

    def __init__(self, folder: str):
        self._file = Path(folder) / f"{uuid.uuid4().hex}.jsonl"
        self._turns = []

    def open(self, context):
        self._log("open", {"namespace": context.namespace, "workspace": context.workspace.name})

    def load_sessions(self, sessions):
        self._log("load_sessions", sessions)
        self._turns += [turn for session in sessions for turn in session["turns"]]

    def search(self, query):
        self._log("search", asdict(query))
        return [Hit(turn["text"], [turn["id"]]) for turn in self._turns[: query.k]]

    def _log(self, call, argument):
        with self._file.open("a", encoding="utf-8") as file:
            file.write(json.dumps([call, argument]) + "\n")


def spy_spec(folder):
    """The `--adapter` value of a spy that writes to this folder."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    return f'{__file__}:Spy:folder="{Path(folder).absolute()}"'


def assert_saw_only_histories(folder, dataset):
    """Each instance got exactly one case's dated messages under opaque ids, and its bare questions."""
    cases = [dataset.case(case) for case in dict.fromkeys(ref.case for ref in dataset.questions)]
    logs = [path.read_text(encoding="utf-8").splitlines() for path in Path(folder).glob("*.jsonl")]
    searches = 0
    for calls in ([json.loads(line) for line in log] for log in logs):
        sessions = [session for call, given in calls if call == "load_sessions" for session in given]
        for session in sessions:
            assert set(session) == {"id", "date", "turns"}
            assert all(set(turn) == {"id", "speaker", "role", "text"} for turn in session["turns"])
            assert all(_OPAQUE.fullmatch(item["id"]) for item in [session, *session["turns"]])
        if not sessions:
            continue
        same = [case for case in cases if _without_ids(case.sessions) == _without_ids(sessions)]
        assert same, "The spy was given something other than one case's history."
        asked = {(question.text, question.asked_at) for case in same for question in case.questions}
        for call, given in calls:
            if call == "open":
                assert re.fullmatch(r"membench-[0-9a-f]+", given["namespace"])
                assert not any(len(case.id) > 4 and case.id in given["workspace"] for case in same)
            elif call == "search":
                searches += 1
                assert set(given) == {"text", "k", "asked_at"}
                assert (given["text"], given["asked_at"]) in asked or (given["text"], None) in asked
    assert searches, "The spy was never searched."


def _without_ids(sessions):
    return [
        (session["date"], [(turn["speaker"], turn["role"], turn["text"]) for turn in session["turns"]])
        for session in sessions
    ]
