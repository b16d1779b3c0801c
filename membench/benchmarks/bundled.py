"""Locates the data files that ship with membench."""

from pathlib import Path


def bundled(name: str) -> Path:
    """A path below `data/`, which a wheel holds in `membench/_app/` and a checkout beside the package."""
    package = Path(__file__).resolve().parent.parent
    in_wheel = package / "_app" / "data"
    return (in_wheel if in_wheel.is_dir() else package.parent / "data") / name
