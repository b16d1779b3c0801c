import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from membench.errors import InputError
from membench.records import Query
from membench.settings import load_settings
from tests.support.adapters import Record, opened, session, system_of
from tests.support.cli import membench
from tests.support.conformance import assert_conforms
from tests.support.local_models import needs_embedding_model, write_embedder

pytestmark = pytest.mark.slow
HISTORY = [
    session(1, "2023-05-08T13:56:00", "Ada: I adopted a beagle.", "Ben: My kayak is red."),
    session(2, "2023-06-01T09:00:00", "Ada: I moved to Lisbon."),
]
ENDPOINT = "dense:embeddings=endpoint"
WORDS = {"dog": [1, 0], "beagle": [1, 0], "boat": [0, 1], "kayak": [0, 1]}


def best(spec, question, history=HISTORY, record=None):
    with opened(spec, record=record) as dense:
        dense.load_sessions(history)
        return dense.search(Query(question, k=1))[0].source_ids[0]


def embedded(server):
    return [text for call in server.calls for text in call.body["input"]]


def write_settings(folder, name, **settings):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(settings), encoding="utf-8")


@needs_embedding_model
def test_conforms():
    assert_conforms("dense")


def test_conforms_with_an_endpoint(server):
    assert_conforms(ENDPOINT)


@needs_embedding_model
def test_it_finds_a_turn_that_shares_no_word_with_the_question():
    assert best("dense", "Who owns a dog?") == "t1-0"
    assert best("dense", "Which boat? \ud83d") == "t1-1"
    assert best("dense", "Portugal") == "t2-0"


@needs_embedding_model
def test_scores_do_not_depend_on_batches_threads_or_the_cache():
    def scores(spec, loads):
        with opened(spec) as dense, ThreadPoolExecutor(4) as pool:
            for sessions in loads:
                dense.load_sessions(sessions)
            return list(pool.map(dense.search, [Query("pets"), Query("travel")] * 4))

    whole = scores("dense", [HISTORY])
    assert whole == scores("dense", [HISTORY]) == scores("dense:cache=false", [HISTORY[:1], HISTORY[1:]])


def test_vectors_are_cached_by_content_and_model_and_reuse_is_disclosed(server):
    first, second = Record(), Record()
    best(ENDPOINT, "kayak", record=first)
    assert len(embedded(server)) == 4
    assert sum(usage.calls for usage in first.usage) == len(server.calls)
    server.calls.clear()
    assert best(ENDPOINT, "kayak", [*HISTORY, session(3, None, "Cy: Hello.")], second) == "t1-1"
    assert embedded(server) == ["Cy: Hello.", "kayak"]
    assert not first.warnings
    assert "cache=false" in second.warnings[0]
    for option in ("cache=false", "embedding_model=another"):
        server.calls.clear()
        best(f"{ENDPOINT},{option}", "kayak")
        assert len(embedded(server)) == 4


@needs_embedding_model
def test_a_turn_too_long_for_another_system_to_embed_whole_is_disclosed(server):
    record = Record()
    best("mem0:infer=false", "walk", [session(1, None, "Ada: " + "A long walk. " * 700)], record)
    assert "Long texts were embedded by their first 256 tokens only." in record.warnings


@pytest.mark.parametrize("system", ["dense:", "hybrid:dense_weight=1,"])
def test_the_end_of_a_long_turn_is_found(tmp_path, system):
    history = [
        session(1, None, "Ada: dog dog boat", "Ben: " + "dog " * 600 + "well " * 600 + "kayak", "Cy: dog")
    ]
    assert (
        best(f"{system}embedding_model={write_embedder(tmp_path / 'model', WORDS)}", "boat", history)
        == "t1-1"
    )


def test_an_endpoint_is_sent_the_end_of_a_long_turn(server):
    best(ENDPOINT, "walk", [session(1, None, "Ada: " + "A long walk. " * 700 + "The end.")])
    assert max(map(len, embedded(server))) <= 8000
    assert any(text.endswith("The end.") for text in embedded(server))


def test_the_default_embedding_model_is_disclosed_by_name():
    assert system_of("dense").options["embedding_model"] == "Xenova/all-MiniLM-L6-v2"
    assert system_of("dense").options["embedding_revision"].startswith("751bff3")
    assert system_of("mem0").options["embedding_model"] == "text-embedding-3-small"
    assert system_of("mem0:infer=false").options["embeddings"] == "local"


def test_a_damaged_cache_costs_no_result_and_is_left_alone(server, home):
    home.mkdir(exist_ok=True)
    (home / "vectors.db").write_bytes(b"not a database" * 100)
    record = Record()
    assert best(ENDPOINT, "kayak", record=record) == "t1-1"
    assert "vectors.db was skipped" in record.warnings[0]
    assert (home / "vectors.db").read_bytes() == b"not a database" * 100


def test_only_an_endpoint_needs_a_key_and_costs_anything():
    assert "EMBEDDING_BASE_URL" in system_of(ENDPOINT).lacks(load_settings())
    assert system_of("dense").lacks(load_settings()) is None
    assert system_of("dense").estimate(HISTORY, None) == []
    [calls] = system_of(ENDPOINT).estimate(HISTORY, None)
    assert (calls.model, calls.calls) == ("text-embedding-3-small", 1)


def test_a_folder_is_a_model_and_assumed_pooling_is_disclosed(tmp_path):
    folder, record = write_embedder(tmp_path / "mó del", WORDS), Record()
    assert best(f"dense:embedding_model={folder}", "a boat", record=record) == "t1-1"
    assert "mean pooling was assumed" in record.warnings[0]


def test_a_folder_is_pooled_and_prefixed_as_it_says(tmp_path):
    """BGE pools by the first token, and E5 wants a prefix."""
    mean, first, prefixed = (write_embedder(tmp_path / name, WORDS) for name in ("mean", "first", "prefixed"))
    write_settings(mean, "1_Pooling/config.json", pooling_mode_mean_tokens=True)
    write_settings(first, "1_Pooling/config.json", pooling_mode_cls_token=True)
    write_settings(prefixed, "config_sentence_transformers.json", prompts={"query": "dog dog dog "})
    history = [session(1, None, "Beagle: hello", "Kayak: hello")]
    found = [
        best(f"dense:embedding_model={one}", "dog boat boat", history) for one in (mean, first, prefixed)
    ]
    assert found == ["t1-1", "t1-0", "t1-0"]


def test_a_model_that_cannot_be_used_is_named(tmp_path):
    broken, odd = write_embedder(tmp_path / "broken", WORDS), write_embedder(tmp_path / "odd", WORDS)
    (broken / "model.onnx").write_bytes(b"version https://git-lfs")
    write_settings(odd, "1_Pooling/config.json", pooling_mode_max_tokens=True)
    complaints = {
        tmp_path: "holds no ONNX export",
        tmp_path / "absent": "neither a folder nor",
        broken: "broken cannot be loaded",
        odd: "pools by",
    }
    for folder, complaint in complaints.items():
        with pytest.raises(InputError, match=complaint):
            best(f"dense:embedding_model={folder}", "dog")


def test_with_no_network_the_error_says_how_to_get_the_model(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        done = membench("run", "--benchmark", "demo", "--adapter", "dense", expect=2, env=os.environ | hub)
    message = " ".join(done.stderr.split())
    assert "https://huggingface.co/Xenova/all-MiniLM-L6-v2" in message
    assert "embedding_model=FOLDER" in message


@pytest.mark.slow
@needs_embedding_model
def test_a_vector_does_not_depend_on_the_texts_that_it_is_embedded_with():
    texts = [
        "A red kayak.",
        "",
        "I moved to Lisbon last spring.",
        "A blue car.",
        "word " * 400,
        "more " * 500,
    ]
    with opened("dense") as dense:
        embedder = dense._embedder
        assert embedder.documents(texts).tolist() == [
            embedder.documents([text])[0].tolist() for text in texts
        ]
