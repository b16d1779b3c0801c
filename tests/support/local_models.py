"""The mark for tests that need the real embedding model, and tiny ONNX models that need no download."""

import json
import os

import numpy as np
import pytest

from membench.adapters.support.embeddings import LOCAL_MODEL, REVISIONS
from membench.adapters.support.onnx_models import is_downloaded

needs_embedding_model = pytest.mark.skipif(
    not (os.environ.get("CI") or is_downloaded(LOCAL_MODEL, REVISIONS[LOCAL_MODEL])),
    reason=f"{LOCAL_MODEL} is not downloaded; `membench doctor --adapter dense` fetches it.",
)
_FLOAT, _INT64 = 1, 7


def write_embedder(folder, vectors):
    """A model that gives each word its vector, and any other word zeros."""
    return _write_model(folder, vectors, [_node("Gather", ["table", "input_ids"], "output")])


def write_reranker(folder, scores):
    """A cross-encoder whose score is the sum of the scores of the words that it reads."""
    nodes = [_node("Gather", ["table", "input_ids"], "words"), _node("ReduceSum", ["words", "axis"], "sum")]
    nodes.append(_node("Squeeze", ["sum", "axis"], "output"))
    return _write_model(folder, {word: [score] for word, score in scores.items()}, nodes)


def _write_model(folder, vectors, nodes):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    folder.mkdir(parents=True, exist_ok=True)
    words = ["[PAD]", "[UNK]", *vectors]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"model_max_length": 512, "pad_token": "[PAD]"}
    for name, content in {"tokenizer_config": settings, "config": {}, "special_tokens_map": {}}.items():
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")

    table = np.pad(np.array(list(vectors.values()), dtype="<f4"), ((2, 0), (0, 0)))
    graph = b"".join(
        [
            *(_field(1, node) for node in nodes),
            _field(2, "tiny"),
            _field(5, _tensor("table", _FLOAT, table)),
            _field(5, _tensor("axis", _INT64, np.array([1], dtype="<i8"))),
            *(_field(11, _value(name, _INT64)) for name in ("input_ids", "attention_mask")),
            _field(12, _value("output", _FLOAT)),
        ]
    )
    (folder / "model.onnx").write_bytes(_field(1, 8) + _field(7, graph) + _field(8, _field(2, 17)))
    return folder


def _node(operator, inputs, output):
    return b"".join(_field(1, name) for name in inputs) + _field(2, output) + _field(4, operator)


def _tensor(name, kind, array):
    shape = b"".join(_field(1, size) for size in array.shape)
    return shape + _field(2, kind) + _field(8, name) + _field(9, array.tobytes())


def _value(name, kind):
    return _field(1, name) + _field(2, _field(1, _field(1, kind)))


def _field(number, value):
    """One protobuf field. Writing these few by hand spares the tests the `onnx` package."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
