"""Keeps uploaded files for as long as a run, a draft or another job needs them."""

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
from membench.store.jobs import list_jobs
from membench.store.runs import own_runs

_DIGITS = 16  # Of the content's SHA-256, which names an upload's folder.
_DIGEST = rf"[0-9a-f]{{{_DIGITS}}}"


@dataclass(frozen=True)
class Upload:
    folder: Path
    names: list[str]  # The same content may have come under several.
    users: int  # The runs, drafts and other jobs that use it.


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


def uploads_in(*records: object) -> set[str]:
    """The names of the uploads' folders that these JSON values mention."""
    return set(re.findall(rf"uploads[/\\]+({_DIGEST})[/\\]", json.dumps(records)))


def uploads_of_draft(folder: Path) -> set[str]:
    """Return the uploads that were chosen for a draft, given its folder in `drafts/`."""
    return uploads_in(*(file.read_text("utf-8", "replace") for file in folder.glob("choices.json")))


def list_uploads(db: Database) -> list[Upload]:
    users = [uploads_in(run.spec_json, run.plan_json) for run in own_runs(db)]
    users += [uploads_of_draft(folder) for folder in (db.home / "drafts").glob("*")]
    users += [uploads_in(job.files) for job in list_jobs(db) if job.kind != "draft"]
    used = Counter(name for names in users for name in names)
    return [
        Upload(folder, sorted(file.name for file in folder.glob("*")), used[folder.name])
        for folder in sorted((db.home / "uploads").glob("*"))
        if re.fullmatch(_DIGEST, folder.name)
    ]


def remove_unused_uploads(db: Database, among: Collection[str] | None = None) -> int:
    """Remove the uploads and prepared data that no job uses. Return how many uploads went."""
    unused = [
        each.folder
        for each in list_uploads(db)
        if not each.users and (among is None or each.folder.name in among)
    ]
    try:
        remove_prepared(db.home, {run.plan.dataset.sha256 for run in own_runs(db)})
        for folder in unused:
            shutil.rmtree(folder)
    except OSError as error:
        raise InputError(f"Cannot remove {error.filename}: {error.strerror}.") from None
    return len(unused)
