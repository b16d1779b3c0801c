import bm25s
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from membench.adapters.baselines.search.lexical import LexicalIndex

# Each is its own stem, and none is a stop word.
WORDS = st.sampled_from(["oak", "elm", "ash", "fir", "yew", "birch"])


@given(
    st.lists(st.lists(WORDS, max_size=9), min_size=1, max_size=12).filter(any), st.lists(WORDS, min_size=1)
)
def test_scores_equal_those_of_stock_bm25s(documents, query):
    stock = bm25s.BM25()
    stock.index(documents, show_progress=False)
    index = LexicalIndex(["The " + " and ".join(words) for words in documents])
    np.testing.assert_allclose(index.scores(" ".join(query)), stock.get_scores(query), rtol=1e-6)


def test_texts_without_an_indexed_word_match_nothing():
    assert LexicalIndex([]).top("oak", 3) == LexicalIndex(["", "the a"]).top("the oak", 3) == []
