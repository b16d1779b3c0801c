from hypothesis import given
from hypothesis import strategies as st

from membench.adapters.support.chunking import split_text, timestamp


@given(st.text("ab .\n茶"), st.integers(1, 20))
def test_pieces_fit_and_lose_nothing(text, limit):
    pieces = list(split_text(text, limit))
    assert "".join(pieces) == text
    assert all(0 < len(piece) <= limit for piece in pieces)


def test_a_sentence_end_is_preferred_to_a_space():
    assert list(split_text("One two three. Four five six", 22)) == ["One two three. ", "Four five six"]


def test_timestamps_have_a_zone():
    assert timestamp("2023-05-08") == "2023-05-08T00:00:00+00:00"
    assert timestamp("2023-05-08T13:56:00+09:00") == "2023-05-08T13:56:00+09:00"
    assert timestamp(None) is None
