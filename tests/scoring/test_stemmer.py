from membench.scoring.stemmer import load_stemmer, stem
from tests.support.engine import MODEL, run_here


def test_stems_are_those_of_nltk():
    assert [*map(stem, ("generously", "dying", "skies"))] == ["gener", "die", "sky"]


def test_a_run_loads_the_stemmer_before_its_first_answer(model_server):
    load_stemmer.cache_clear()
    loaded = []
    model_server.fault = lambda call: loaded.append(load_stemmer.cache_info().currsize)
    run_here(limit=1, answer_model=MODEL)
    assert set(loaded) == {1}


def test_a_run_without_answers_never_loads_it():
    load_stemmer.cache_clear()
    assert run_here(limit=1).state == "finished"
    assert not load_stemmer.cache_info().currsize
