"""Keeps uploaded files for as long as a run needs them, to be resumed, cloned or repeated."""

import hashlib
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from membench.benchmarks.spool import remove_prepared
from membench.errors import InputError
from membench.store.database import Database
from membench.store.runs import list_runs
from membench.store.tables import Run

_DIGITS = 16  # Of the content's SHA-256, which names an upload's folder.
_DIGEST = rf"[0-9a-f]{{{_DIGITS}}}"


@dataclass(frozen=True)
class Upload:
    folder: Path
    names: list[str]  # The same content may have come under several.
    runs: int  # How many use it.


def store_upload(home: Path, name: str, content: bytes) -> Path:
    plain_name = re.sub(r"[^\w. -]", "_", re.split(r"[/\\]", name)[-1]).strip(". ")[-80:] or "upload"
    path = home / "uploads" / hashlib.sha256(content).hexdigest()[:_DIGITS] / plain_name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.stat().st_size != len(content):
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot save {plain_name} in {home}: {error.strerror}.") from None
    return path


def with_upload_names(home: Path, text: str) -> str:
    """The text with each upload's path cut down to the name that the user knows."""
    separator = re.escape(os.sep)
    return re.sub(f"{re.escape(str(home / 'uploads'))}{separator}{_DIGEST}{separator}", "", text)


def uploads_of(run: Run) -> set[str]:
    """The names of their folders."""
    return set(re.findall(rf"uploads[/\\]+({_DIGEST})[/\\]", json.dumps([run.spec_json, run.plan_json])))


def list_uploads(db: Database) -> list[Upload]:
    used = Counter(name for run in list_runs(db) for name in uploads_of(run))
    return [
        Upload(folder, sorted(file.name for file in folder.glob("*")), used[folder.name])
        for folder in sorted((db.home / "uploads").glob("*"))
        if re.fullmatch(_DIGEST, folder.name)
    ]


def remove_unused_uploads(db: Database, among: Collection[str] | None = None) -> int:
    """Removes them with their prepared copies, and returns how many there were."""
    unused = [
        each.folder
        for each in list_uploads(db)
        if not each.runs and (among is None or each.folder.name in among)
    ]
    for folder in unused:
        try:
            remove_prepared(db.home, folder.name)
            shutil.rmtree(folder)
        except OSError as error:
            raise InputError(f"Cannot remove {error.filename}: {error.strerror}.") from None
    return len(unused)
