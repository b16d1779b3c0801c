"""Embeddings from a local ONNX model or from the embeddings endpoint, as unit vectors."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from membench.adapters.protocol import CallEstimate, Context
from membench.adapters.support.chunking import encodable
from membench.adapters.support.onnx_models import ModelFiles, in_equal_lengths, load_once, locate, one_by_one
from membench.errors import CallFailed, InputError, KeyRejected
from membench.models.tokens import estimate_tokens, truncate_to_tokens
from membench.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"
Source = Literal["local", "endpoint"]

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The hub's main branch may change, and with it every score.
REVISIONS = {
    LOCAL_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9",
    MULTILINGUAL_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
ENDPOINT_MODEL = "text-embedding-3-small"
# 8,000 bytes, and so within OpenAI's 8,191 tokens in any language.
ENDPOINT_TOKENS = 2000
EMBEDDING_HELP = {
    "embeddings": "Where embeddings are computed: local uses an ONNX model on this machine, and "
    "endpoint uses the embeddings endpoint.",
    "embedding_model": "The embedding model. A local one is a Hugging Face name or a folder, by default "
    f"{LOCAL_MODEL}, or a multilingual one for data that is not in English. "
    f"The endpoint's default is {ENDPOINT_MODEL}.",
}
# The export of the default model leaves out what its original says about itself.
_LOCAL_MODEL_SETTINGS: dict[str, Any] = {"pooling_mode_mean_tokens": True, "max_seq_length": 256}
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_lasttoken": "lasttoken",
}
_OVERLAP = 8  # Neighbouring parts of a long text share an eighth, so that no short sentence is only cut.
_FASTEMBED_POOLING = {"cls": "CLS", "mean": "MEAN", "lasttoken": "LAST_TOKEN"}


class Embedder(Protocol):
    identity: str  # Equal identities give equal vectors.
    max_tokens: int  # How much of a text it reads.

    def parts(self, text: str) -> list[str]:
        """Cut a text into overlapping pieces that the model can each read whole."""

    def documents(self, texts: Sequence[str]) -> Vectors: ...

    def query(self, text: str) -> Vectors: ...

    def book_reused(self, texts: Sequence[str]) -> None:
        """Note texts whose vectors came from a cache, so that the list cost includes them."""


@dataclass(frozen=True)
class EmbeddingChoice:
    """The embedding model that the options `embeddings` and `embedding_model` select."""

    source: Source
    name: str | None

    @property
    def model(self) -> str:
        return self.name or (LOCAL_MODEL if self.source == "local" else ENDPOINT_MODEL)

    @property
    def settled_options(self) -> dict[str, str]:
        pinned = {"embedding_revision": REVISIONS[self.model]} if self.model in REVISIONS else {}
        return {"embeddings": self.source, "embedding_model": self.model, **pinned}

    def missing(self, settings: Settings) -> str | None:
        if self.source == "local" or settings.endpoint("embedding").configured:
            return None
        return "Set OPENAI_API_KEY or EMBEDDING_BASE_URL, or use embeddings=local."

    def check(self) -> None:
        if self.source == "local":
            try:
                load_once(LocalEmbedder, self.model)
            except InputError as error:
                if self.model != MULTILINGUAL_MODEL:
                    raise
                raise InputError(
                    f"Data that is not in English needs a multilingual embedding model. {error} "
                    f"To use the English model all the same, set embedding_model={LOCAL_MODEL}."
                ) from error

    def estimate(self, calls: int, tokens: int) -> list[CallEstimate]:
        return [] if self.source == "local" else [CallEstimate(self.model, calls, tokens, 0)]

    def open(self, context: Context) -> Embedder:
        if self.source == "endpoint":
            return EndpointEmbedder(context, self.model)
        embedder = load_once(LocalEmbedder, self.model)
        if embedder.pooling_assumed:
            context.warn(f"{self.model} has no 1_Pooling/config.json, so mean pooling was assumed.")
        return embedder

    def size(self, context: Context) -> int:
        """Return the length of the model's vectors. It is saved, so that reopening calls no model."""
        if "embedding_size" in context.state:
            return int(context.state["embedding_size"])
        try:
            size = len(self.open(context).query("size"))
        except (CallFailed, KeyRejected) as error:
            raise type(error)(f"{error} If the server offers no embeddings, set embeddings=local.") from error
        context.save_state({**context.state, "embedding_size": size})
        return size


class EndpointEmbedder:
    max_tokens = ENDPOINT_TOKENS

    def __init__(self, context: Context, model: str) -> None:
        self._context, self._model = context, model
        self.identity = f"{context.settings.endpoint('embedding').base_url} {model}"

    def parts(self, text: str) -> list[str]:
        parts = [truncate_to_tokens(text, ENDPOINT_TOKENS)]
        while len(parts[-1]) < len(text):
            text = text[len(parts[-1]) - len(parts[-1]) // _OVERLAP :]
            parts.append(truncate_to_tokens(text, ENDPOINT_TOKENS))
        return parts

    def documents(self, texts: Sequence[str]) -> Vectors:
        warn_of_long_texts(self._context, self, texts)
        fitted = [truncate_to_tokens(text, ENDPOINT_TOKENS) for text in texts]
        return _unit(self._context.models.embed(self._model, fitted))

    def query(self, text: str) -> Vectors:
        return self.documents([text]).ravel()

    def book_reused(self, texts: Sequence[str]) -> None:
        fitted = [truncate_to_tokens(text, ENDPOINT_TOKENS) for text in texts]
        self._context.models.book_reused_vectors(self._model, fitted)


class LocalEmbedder:
    def __init__(self, name: str) -> None:
        from fastembed import TextEmbedding
        from tokenizers import Tokenizer

        files = locate(name, TextEmbedding.list_supported_models(), REVISIONS.get(name))
        settings = _LOCAL_MODEL_SETTINGS if name == LOCAL_MODEL else _own_settings(files.folder)
        pooling = _pooling(settings, name)
        self.identity = f"{files.digest()} {pooling}"
        self.pooling_assumed = pooling is None and not files.listed
        self._model = TextEmbedding(
            name if files.listed else _register(files, pooling or "mean", self.identity),
            cache_dir=str(files.folder),
            specific_model_path=str(files.folder),
            threads=1,
        )
        tokenizer = self._model.model.tokenizer  # type: ignore[attr-defined]
        if settings.get("max_seq_length") and not files.listed:
            tokenizer.enable_truncation(settings["max_seq_length"])
        # Another model may be quantised, and its vectors then depend on the other texts of a batch.
        self._batching_tokenizer = tokenizer if name == LOCAL_MODEL else None
        self.max_tokens: int = tokenizer.truncation["max_length"]
        self._splitter = Tokenizer.from_str(tokenizer.to_str())
        self._splitter.no_truncation()
        self._splitter.no_padding()
        prompts = {} if files.listed else settings.get("prompts") or {}
        self._query_prefix = prompts.get("query") or ""
        self._document_prefix = prompts.get("document") or prompts.get("passage") or ""
        try:
            size = len(self.query("query"))
        except ValueError:  # There was nothing to pool.
            size = 1
        if size == 1:
            raise InputError(f"{name} is not an embedding model: it gives no vector for a text.")

    def parts(self, text: str) -> list[str]:
        room = max(self.max_tokens - len(self._splitter.encode(self._document_prefix)), 1)
        if len(text) * 4 <= room:  # No character makes more than four tokens.
            return [text]
        spans = self._splitter.encode(encodable(text), add_special_tokens=False).offsets
        if len(spans) <= room:
            return [text]
        shared = room // _OVERLAP
        windows = (spans[at : at + room] for at in range(0, len(spans) - shared, room - shared))
        return [text[window[0][0] : window[-1][1]] for window in windows]

    def documents(self, texts: Sequence[str]) -> Vectors:
        embed = self._model.passage_embed
        passages = [encodable(self._document_prefix + text) for text in texts]
        if self._batching_tokenizer and len(texts) > 1:
            lengths = [len(self._batching_tokenizer.encode(passage)) for passage in passages]
            return _unit(in_equal_lengths(embed, passages, lengths))
        return _unit(one_by_one(lambda passage: next(iter(embed([passage]))), passages))

    def query(self, text: str) -> Vectors:
        return _unit(list(self._model.query_embed(encodable(self._query_prefix + text)))).ravel()

    def book_reused(self, texts: Sequence[str]) -> None:
        """Book nothing, since a local model costs nothing."""


def warn_of_long_texts(context: Context, embedder: Embedder, texts: Iterable[str]) -> None:
    if any(estimate_tokens(text) > embedder.max_tokens for text in texts):
        context.warn(f"Long texts were embedded by their first {embedder.max_tokens:,} tokens only.")


def _own_settings(folder: Path) -> dict[str, Any]:
    """Read a model's pooling, length limit and prefixes from the files that Sentence Transformers saves."""
    settings: dict[str, Any] = {}
    for name in ("1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json"):
        if (folder / name).is_file():
            settings |= json.loads((folder / name).read_text(encoding="utf-8"))
    return settings


def _pooling(settings: dict[str, Any], name: str) -> str | None:
    modes = [
        _POOLING_FLAGS.get(key, key) for key in settings if key.startswith("pooling_mode_") and settings[key]
    ]
    mode = str(settings.get("pooling_mode") or "+".join(modes))
    if mode and mode not in _FASTEMBED_POOLING:
        raise InputError(f"{name} pools by {mode}. Choose a model with CLS, mean or last-token pooling.")
    return mode or None


def _register(files: ModelFiles, pooling: str, alias: str) -> str:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(model["model"] != alias for model in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            alias,
            PoolingType[_FASTEMBED_POOLING[pooling]],
            normalization=True,
            sources=ModelSource(hf=alias),
            dim=1,  # Required, but never used: the size is the model's own.
            model_file=files.model_file,
        )
    return alias


def _unit(rows: Sequence[Any]) -> Vectors:
    import numpy as np

    vectors = np.asarray(rows, dtype=np.float32)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), dtype=np.float32)
