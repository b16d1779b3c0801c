"""Keeps an uploaded file, since a run may be resumed or cloned long after its tab has closed."""

import hashlib
import re
from pathlib import Path

from membench.errors import InputError
from membench.ui.state import settings


def save_upload(name: str, content: bytes) -> Path:
    plain_name = re.sub(r"[^\w. -]", "_", re.split(r"[/\\]", name)[-1]).strip(". ")[-80:] or "upload"
    path = settings().home / "uploads" / hashlib.sha256(content).hexdigest()[:16] / plain_name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.stat().st_size != len(content):
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot save {path}: {error.strerror}.") from None
    return path
