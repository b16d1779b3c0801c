from hypothesis import given
from hypothesis import strategies as st

from membench.adapters.support.chunking import batches, turn_tokens
from tests.support.adapters import session


@given(st.lists(st.text(max_size=600), max_size=8), st.integers(1, 4), st.integers(50, 200))
def test_batches_fit_their_limits_and_lose_no_text(texts, max_turns, max_tokens):
    one = session(1, None, *(f"Ada: {text}" for text in texts))
    made = list(batches(one, max_turns, max_tokens))
    assert all(0 < len(batch) <= max_turns and sum(map(turn_tokens, batch)) <= max_tokens for batch in made)
    for turn in one["turns"]:
        pieces = [piece["text"] for batch in made for piece in batch if piece["id"] == turn["id"]]
        assert "".join(pieces).rstrip() == turn["text"].rstrip()
