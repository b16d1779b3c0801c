"""Memory systems whose ids are right, and whose listings invent or repeat things."""

from membench import Hit


class Notes:
    """Keeps each turn whole."""

    def __init__(self):
        self.notes = []

    def note(self, text):
        return text

    def load_sessions(self, sessions):
        self.notes += [
            Hit(f"{turn['speaker']}: {self.note(turn['text'])}", [turn["id"]], date=session["date"])
            for session in sessions
            for turn in session["turns"]
        ]

    def list_memories(self):
        return self.notes

    def search(self, query):
        asked = set(query.text.lower().split())
        return sorted(self.notes, key=lambda hit: -len(asked & set(hit.text.lower().split())))[: query.k]


class Embellishes(Notes):
    def note(self, text):
        return text.replace(" two ", " 55 ") + " They own a yacht in Monaco." * ("Leeds" in text)


class Repeats(Notes):
    def load_sessions(self, sessions):
        for _ in range(3):
            super().load_sessions(sessions)


class Forgets(Notes):
    def load_sessions(self, sessions):
        super().load_sessions(sessions)
        self.notes = [hit for hit in self.notes if "Leeds" not in hit.text]


class Unlisted(Notes):
    list_memories = None


class EchoesItsKey(Notes):
    def __init__(self, api_key: str):
        super().__init__()
        self.key = api_key

    def note(self, text):
        return f"{text} {self.key}"


class Clips(Notes):
    def note(self, text):
        return " ".join(text.split()[:6])
