"""Saves the dashboard's uploads, and names them as the user does."""

from pathlib import Path

from membench.engine.run.uploads import store_upload, with_upload_names
from membench.ui.state import settings


def save_upload(name: str, content: bytes) -> Path:
    return store_upload(settings().home, name, content)


def named(text: str) -> str:
    """A message or a path, without the folder in which uploads are kept."""
    # The message may be about settings that cannot be loaded.
    return with_upload_names(settings().home, text) if "uploads" in text else text
