"""Model-written support logs in which customers say the same things in slightly different words."""

import random

from membench.records import Case, Question

REWORDINGS = {
    "contractions": {"can't": "cannot", "isn't": "is not", "haven't": "have not", "won't": "will not"},
    "courtesies": {"Thx": "Thanks", "pls": "please", "Hey": "Hello"},
    "spelling": {"pasword": "password", "recieved": "received"},
    "synonyms": {"parcel": "package", "broken": "faulty", "money back": "refund"},
}
_PHRASES = (
    "I can't log in",
    "I can't log in to my account since the update this morning.",
    "The app won't open on my phone and I have already restarted it twice.",
    "My discount code isn't working.",
    "I haven't recieved my parcel.",
    "Hey, I forgot my pasword.",
    "Can you cancel my order pls?",
    "Thx for your help today.",
    "The charger that came in the box is broken and I want my money back.",
    "Where is my parcel now?",
)


def reworded(text, kind):
    for said, written in REWORDINGS[kind].items():
        text = text.replace(said, written)
    return text


def support_logs(people):
    """Each says five stock phrases, and one thing of their own, which is the evidence."""
    chance, cases = random.Random(0), []
    for person in range(people):
        texts = chance.sample(_PHRASES, 5)
        for kind in REWORDINGS:
            texts = [reworded(text, kind) if chance.random() < 0.5 else text for text in texts]
        texts.append(f"My order number is {7000 + person}.")
        turns = [{"id": f"m{at}", "speaker": "user", "role": "user", "text": t} for at, t in enumerate(texts)]
        question = Question(f"p{person}#0", "What is my order number?", "all", str(7000 + person), ("m5",))
        cases.append(Case(f"p{person}", [{"id": "s", "date": None, "turns": turns}], [question]))
    return cases
