"""Locates the data files that ship with membench."""

from pathlib import Path


def bundled(name: str) -> Path:
    """Return a path below `data/`, which is in `membench/_app/` in a wheel and at the root of a checkout."""
    package = Path(__file__).resolve().parent.parent
    in_wheel = package / "_app" / "data"
    return (in_wheel if in_wheel.is_dir() else package.parent / "data") / name
