"""Saves the dashboard's uploads, and names them as the user does."""

from pathlib import Path

from membench.engine.run.uploads import store_upload, with_upload_names
from membench.ui.state import settings


def save_upload(name: str, content: bytes) -> Path:
    return store_upload(settings().home, name, content)


def named(text: str) -> str:
    """Return a message or a path with each upload called by its file name, without its folder."""
    # Load the settings only if needed, since the message may say that they cannot be loaded.
    return with_upload_names(settings().home, text) if "uploads" in text else text
