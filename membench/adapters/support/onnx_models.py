"""Finds ONNX models in a folder or on the Hugging Face hub, and runs them reproducibly."""

import hashlib
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from membench.errors import InputError, describe
from membench.models.batching import batched
from membench.settings import silence_telemetry

T = TypeVar("T")
_MODEL_FILES = ("onnx/model.onnx", "model.onnx", "model_optimized.onnx", "onnx/model_quantized.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HUB_TIMEOUT_S = 15
_GROUP_TEXTS, _GROUP_TOKENS = 32, 512

_loaded: dict[tuple[object, str], Any] = {}
_loading = threading.Lock()
_cores = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="onnx")


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    model_file: str
    listed: bool  # fastembed knows the model by name, and how to pool it.

    def digest(self) -> str:
        """Hash the weights and their settings, so that a replaced model shares no cached results."""
        model = self.folder / self.model_file
        settings = [*self.folder.glob("*.json"), *self.folder.glob("*_Pooling/*.json")]
        total = hashlib.sha256()
        for path in sorted([*model.parent.glob(f"{model.name}*"), *settings]):
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()


def load_once(load: Callable[[str], T], name: str) -> T:
    """Load a model on first use, and return that same instance to the whole process."""
    with _loading:
        if (load, name) not in _loaded:
            silence_telemetry()
            try:
                _loaded[load, name] = load(name)
            except InputError:
                raise
            except Exception as error:  # ONNX Runtime and tokenizers raise bare exceptions.
                raise InputError(f"The model {name} cannot be loaded: {describe(error)}") from error
        model: T = _loaded[load, name]
        return model


def one_by_one(run: Callable[[str], T], texts: Sequence[str]) -> list[T]:
    """Run each text alone on one core, so that no result depends on padding or on other texts."""
    return [run(texts[0])] if len(texts) == 1 else list(_cores.map(run, texts))


def in_equal_lengths(
    run: Callable[[list[str]], Iterable[T]], texts: Sequence[str], lengths: Sequence[int]
) -> list[T]:
    """Run texts of equal `lengths` in tokens together on one core, which is faster and needs no padding."""
    places: dict[int, list[int]] = defaultdict(list)
    for at, length in enumerate(lengths):
        places[length].append(at)
    groups = [
        group
        for same in places.values()
        for group in batched(same, _GROUP_TEXTS, _GROUP_TOKENS, lengths.__getitem__)
    ]
    results = _cores.map(lambda group: list(run([texts[at] for at in group])), groups)
    found = dict(zip(chain(*groups), chain(*results), strict=True))
    return [found[at] for at in range(len(texts))]


def locate(name: str, listed_models: Iterable[dict[str, Any]], revision: str | None = None) -> ModelFiles:
    """Find a model's files, and download them if need be.

    `name` is a folder, one of fastembed's `listed_models`, or a hub repository with an ONNX export.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _in_folder(folder.absolute(), name)
    for listed in () if revision else listed_models:
        if listed["model"].lower() == name.lower() and listed["sources"]["hf"]:
            needed = [listed["model_file"], *listed["additional_files"]]
            return ModelFiles(_from_hub(listed["sources"]["hf"], needed), needed[0], listed=True)
    if not _HUB_NAME.fullmatch(name):
        raise InputError(f"The model {name!r} is neither a folder nor a Hugging Face name (owner/model).")
    return _in_folder(_from_hub(name, [_MODEL_FILES[0]], revision), name)


def is_downloaded(repository: str, revision: str) -> bool:
    """Whether a hub repository's ONNX export is on this machine. Sends nothing."""
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(repository, _MODEL_FILES[0], revision=revision), str)


def _in_folder(folder: Path, name: str) -> ModelFiles:
    for model_file in _MODEL_FILES:
        if (folder / model_file).is_file():
            return ModelFiles(folder, model_file, listed=False)
    raise InputError(f"{name} holds no ONNX export. Choose a model or folder with {_MODEL_FILES[0]}.")


def _from_hub(repository: str, needed: list[str], revision: str | None = None) -> Path:
    from huggingface_hub import model_info, snapshot_download

    patterns = ["*.json", *needed, f"{needed[0]}_data"]
    try:
        folder = Path(
            snapshot_download(repository, revision=revision, allow_patterns=patterns, local_files_only=True)
        )
        if all((folder / file).is_file() for file in [*needed, "tokenizer.json", "tokenizer_config.json"]):
            return folder
    except OSError:
        pass  # Not downloaded yet.
    try:
        # The download itself would wait for ever.
        model_info(repository, revision=revision, timeout=_HUB_TIMEOUT_S)
        return Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    except Exception as error:
        raise InputError(
            f"The model {repository} could not be downloaded ({describe(error).splitlines()[0]}). "
            f"Check the name and the network, or copy its {needed[0]} and *.json files from "
            f"https://huggingface.co/{repository} into a folder, and give that in place of the name, "
            "as embedding_model=FOLDER or rerank_model=FOLDER."
        ) from error
