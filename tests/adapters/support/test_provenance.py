import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.adapters.support.provenance import Provenance

SENT = [
    ("a", "Mel: Thanks!", "2023-01-01"),
    ("b", "Mel: Thanks! I will bring the blue kayak on Sunday.", "2023-01-01"),
    ("c", "Mel: Thanks!", "2023-02-02"),
    ("d", "Ines: We loved the weather on Sunday, truly.", None),
    ("e", "Omar: We loved the weather on Sunday, too.", None),
]


def trace(*returned, sent=SENT):
    provenance = Provenance()
    for turn in sent:
        provenance.add(*turn)
    return provenance.trace(returned)


@pytest.mark.parametrize(
    ("text", "date", "expected"),
    [
        ("Mel:  Thanks!\n", None, ("a",)),
        ("Mel: Thanks!", "2023-02-02T10:00:00Z", ("c",)),
        ("[2023-02-02 10:00] Mel: Thanks!", None, ("c",)),
        ("bring the blue kayak on Sunday", None, ("b",)),
        (f"# Notes\n\n{SENT[1][1]}\n\n{SENT[3][1]}", None, ("b", "d")),
        ("Carmel: Thanks!", None, ()),
        ("blue kayak", None, ()),
        ("We loved the weather on Sunday", None, ()),
        ("Mel promised to bring a kayak.", None, ()),
    ],
)
def test_a_turn_is_credited_only_for_its_own_words(text, date, expected):
    assert trace((text, date)) == [expected]


@given(st.lists(st.text("ab \n.", max_size=6), min_size=1, max_size=8), st.randoms())
def test_returning_every_turn_credits_each_once(texts, random):
    sent = [(f"t{at}", f"Mel: {text}", None) for at, text in enumerate(texts)]
    returned = [(text, None) for _, text, _ in random.sample(sent, len(sent))]
    assert sorted(trace(*returned, sent=sent)) == [(turn,) for turn, _, _ in sent]
