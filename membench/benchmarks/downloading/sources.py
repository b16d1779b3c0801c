"""Finds the files that `--data` stands for: a path, `hf:owner/name`, or the benchmark's own download."""

import json
import os
import re
from pathlib import Path
from typing import Any

from membench.benchmarks.downloading.downloads import fetch
from membench.benchmarks.protocol import DataRequest, Download
from membench.errors import InputError, describe
from membench.files import replacing

HUB_PREFIX = "hf:"
_HUB_NAME = re.compile(
    r"hf:(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w.-]+))?(?::(?P<split>[\w.-]+))?"
)


def locate(request: DataRequest, download: Download | None = None) -> Path:
    """Return the user's file or folder, a hub data set saved as JSON Lines, or the benchmark's download."""
    if request.data is None:
        if download is None:
            raise InputError("This benchmark has no data of its own. Give yours with --data.")
        return fetch(download, request.home, request.progress)
    if request.data.startswith(HUB_PREFIX):
        return hub_file(request.data, request)
    return existing(request.data)


def existing(name: str) -> Path:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises for an unknown user.
    if not name or not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for an impossible name.
        raise InputError(f"There is no file or folder at {path.absolute() if name else repr(name)}.")
    return path


def hub_file(name: str, request: DataRequest) -> Path:
    """Save the rows of `hf:owner/name[@revision][:split]` as a JSON Lines file, and return its path."""
    match = _HUB_NAME.fullmatch(name)
    if not match:
        raise InputError(f"Cannot read {name!r}. Write hf:owner/name, then optionally @revision and :split.")
    request.progress(f"Loading {name}", 0, None)
    rows = _load_split(name, request.home, **match.groupdict())
    target = request.home / "downloads" / "hub" / (re.sub("[/:]", "--", name[len(HUB_PREFIX) :]) + ".jsonl")
    with replacing(target) as file:
        for number, row in enumerate(rows, 1):
            file.write(json.dumps(row, default=str).encode() + b"\n")
            request.progress(f"Loading {name}", number, len(rows))
    return target


def _load_split(name: str, home: Path, repository: str, revision: str | None, split: str | None) -> Any:
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # Its usage ping.
    datasets.config.USE_PARQUET_EXPORT = False  # It would ask a second host, even where HF_ENDPOINT is set.
    datasets.disable_progress_bars()
    try:
        # Offline, the library takes its newest cached copy, so each revision has a cache of its own.
        cache = home / "downloads" / "hub" / f"@{revision or 'main'}"
        splits = datasets.load_dataset(repository, revision=revision, cache_dir=str(cache))
    except Exception as error:  # The library raises many unrelated types.
        raise InputError(
            f"Cannot load {name} ({describe(error)}). Check the name and the network, or download the "
            f"files from https://huggingface.co/datasets/{repository} and pass their path with --data."
        ) from None
    chosen = split or (next(iter(splits)) if len(splits) == 1 else "test")
    if chosen not in splits:
        raise InputError(f"{name} has the splits {', '.join(splits)}. Name one as hf:{repository}:SPLIT.")
    return splits[chosen]
