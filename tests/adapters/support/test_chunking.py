from hypothesis import given
from hypothesis import strategies as st

from membench.adapters.support.chunking import batches, split_text, timestamp, turn_tokens
from tests.support.adapters import session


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


@given(st.lists(st.text(max_size=600), max_size=8), st.integers(1, 4), st.integers(50, 200))
def test_batches_fit_their_limits_and_lose_no_text(texts, max_turns, max_tokens):
    one = session(1, None, *(f"Ada: {text}" for text in texts))
    made = list(batches(one, max_turns, max_tokens))
    assert all(0 < len(batch) <= max_turns and sum(map(turn_tokens, batch)) <= max_tokens for batch in made)
    for turn in one["turns"]:
        pieces = [piece["text"] for batch in made for piece in batch if piece["id"] == turn["id"]]
        assert "".join(pieces).rstrip() == turn["text"].rstrip()
