"""Memory systems built to fail, each in a known way."""

from membench import Hit


class Failing:
    """For histories whose first two turns are the evidence."""

    name = "failing"

    def __init__(self, way: str):
        self._way, self._hits, self._sessions = way, [], []

    def load_sessions(self, sessions):
        self._sessions += [session["id"] for session in sessions]
        self._hits += [Hit(turn["text"], [turn["id"]]) for session in sessions for turn in session["turns"]]

    def list_memories(self):
        return self._hits[2:] if self._way == "forgets" else self._hits

    def search(self, query):
        evidence, others = self._hits[:2], self._hits[2:]
        if self._way == "crashes":
            raise RuntimeError("The index is gone.")
        return {
            "works": evidence,
            "forgets": others,
            "looks_elsewhere": others,
            "finds_nothing": [],
            "finds_half": evidence[:1],
            "ranks_too_low": [others[0]] * query.k + evidence,
            "rambles": [Hit("blah " * 5000, others[0].source_ids), *evidence],
            "garbles": [Hit("Something was said.", hit.source_ids) for hit in evidence],
            "summarises": [Hit("They talked about a pet.", self._sessions[:1])],
            "hides_sources": [Hit(hit.text) for hit in others],
        }[self._way]


class LivesInThePast:
    """It learns nothing after its first sessions."""

    name = "past"

    def load_sessions(self, sessions):
        early = sessions[: len(sessions) // 2]
        self._hits = [Hit(turn["text"], [turn["id"]]) for session in early for turn in session["turns"]]

    def search(self, query):
        words = set(query.text.lower().strip("?").split())
        return sorted(self._hits, key=lambda hit: -len(words & set(hit.text.lower().split())))[: query.k]


class Guesses:
    name = "guesses"

    def load_sessions(self, sessions):
        pass

    def answer(self, question):
        return "Probably a parrot."


class Keeps:
    """Gives the right ids, and searches each turn's whole text, but keeps only its first words."""

    name = "keeps"

    def __init__(self, words: int = 1000, weeks: int = 1000):
        self._words, self._weeks, self._notes = words, weeks, []

    def load_sessions(self, sessions):
        for turn in (turn for session in sessions[: self._weeks] for turn in session["turns"]):
            kept = " ".join(turn["text"].split()[: self._words]) or "content unavailable"
            self._notes.append(
                (set(turn["text"].lower().split()), Hit(f"{turn['speaker']}: {kept}", [turn["id"]]))
            )

    def list_memories(self):
        return [hit for _, hit in self._notes]

    def search(self, query):
        asked = set(query.text.lower().strip("?").split())
        return [hit for _, hit in sorted(self._notes, key=lambda note: -len(asked & note[0]))[: query.k]]
