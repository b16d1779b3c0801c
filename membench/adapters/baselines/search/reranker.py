"""A cross-encoder that scores how well a text answers a query."""

import numpy as np

from membench.adapters.support.chunking import encodable
from membench.adapters.support.embeddings import Vectors
from membench.adapters.support.onnx_models import locate, one_by_one
from membench.errors import InputError


class Reranker:
    def __init__(self, name: str) -> None:
        from fastembed.common.model_description import ModelSource
        from fastembed.rerank.cross_encoder import TextCrossEncoder

        files = locate(name, TextCrossEncoder.list_supported_models())
        self.identity = files.digest()
        known = [model["model"] for model in TextCrossEncoder.list_supported_models()]
        if not files.listed and self.identity not in known:
            TextCrossEncoder.add_custom_model(self.identity, ModelSource(hf=name), files.model_file)
        self._model = TextCrossEncoder(
            name if files.listed else self.identity,
            cache_dir=str(files.folder),
            specific_model_path=str(files.folder),
            threads=1,
        )
        try:
            self.scores("query", ["text"])
        except TypeError:
            raise InputError(f"{name} is not a cross-encoder: it gives no single score for a text.") from None

    def scores(self, query: str, texts: list[str]) -> Vectors:
        """Return a row for each text, which holds its one score for the query."""
        rows = one_by_one(lambda text: list(self._model.rerank(encodable(query), [encodable(text)])), texts)
        return np.asarray(rows, dtype=np.float32)
