"""Refuses, before a command does any work, an output that cannot be written or would replace an input."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from membench.errors import InputError

_OUTPUTS = ("output", "save_scorecard", "save_audit", "markdown", "junit")
_IN_HOME = ("membench.db", "cache.db", "vectors.db", ".env", "adapters.toml", "bill.json")
_FOLDERS_IN_HOME = ("uploads", "drafts", "people", "downloads")


def check_outputs(arguments: Mapping[str, Any]) -> None:
    """Check a command's output arguments. Any other argument may name a file that it reads."""
    inputs = {name: value for name, value in arguments.items() if name not in _OUTPUTS}
    for name in _OUTPUTS:
        if path := arguments.get(name):
            check_output(Path(path), inputs)


def check_output(path: Path | None, inputs: Mapping[str, Any]) -> None:
    """Refuse a path that cannot be written, or holds an input of this command, a job or membench."""
    if path is None:
        return
    folder = next((parent for parent in path.absolute().parents if parent.exists()), path)
    is_stream = path.exists() and not path.is_file()
    if path.is_dir() or not (is_stream or (folder.is_dir() and os.access(folder, os.W_OK))):
        raise InputError(f"Cannot write a file at {path}.")
    # A CSV's disclosure, and a sweep's further scorecards, are written beside the file that is named.
    stem, suffix = glob.escape(path.stem), glob.escape(path.suffix)
    patterns = (f"{stem}{suffix}.disclosure.json", f"{stem}-k[0-9]*{suffix}", f"{stem}-tokens[0-9]*{suffix}")
    beside = [found for pattern in patterns for found in Path(os.path.realpath(path.parent)).glob(pattern)]
    targets = [Path(os.path.realpath(file)) for file in (path, *beside)]
    if not (replaced := [file for file in targets if file.is_file()]):
        return
    for source, role in _protected(inputs):
        for file in replaced:
            if _is_within(file, source):
                raise InputError(f"{file} is {role}, so it is not replaced. Choose another name.")


def _protected(inputs: Mapping[str, Any]) -> Iterator[tuple[Path, str]]:
    from membench.settings import load_settings
    from membench.store.database import open_database
    from membench.store.jobs import list_jobs
    from membench.store.runs import own_runs

    yield from ((path, "an input of this command") for path in _paths_in(inputs, Path()))
    settings = load_settings()
    for path in (Path(".env"), *(settings.home / name for name in (*_IN_HOME, *_FOLDERS_IN_HOME))):
        yield path, "one of membench's own files"
    if not settings.database.exists():
        return
    db = open_database(settings.database)
    for run in own_runs(db):
        for path in _paths_in(run.spec_json, Path(run.plan.directory)):
            yield path, f"an input of run {run.id}"
    for job in list_jobs(db):
        # A draft's last file is its output, which may lie in its folder of logs, and is drafted again.
        for path in map(Path, job.files[:-1] if job.kind == "draft" else job.files):
            if path.is_file() or "logs" not in inputs:
                yield path, f"an input of the {job.kind} job {job.id}"


def _paths_in(value: Any, start: Path, field: str = "") -> Iterator[Path]:
    """Yield the data's folder and every file that a value names, also inside a spec or a command."""
    if isinstance(value, Mapping):
        yield from (path for key, each in value.items() for path in _paths_in(each, start, key))
    elif isinstance(value, list | tuple):
        yield from (path for each in value for path in _paths_in(each, start, field))
    elif isinstance(value, str | Path) and field != "name":
        text = str(value)
        for word in {text, *re.split(r"[:,=]", text), *re.split(r"""[:,=\s"']""", text)} - {""}:
            with suppress(OSError, RuntimeError):  # Most words are no path at all.
                path = start / Path(word).expanduser()
                if path.is_file() or (field == "data" and word == text):
                    yield path


def _is_within(file: Path, source: Path) -> bool:
    """Whether `file` is `source` or lies inside it, whatever links or spellings name them."""
    with suppress(OSError, ValueError):
        return any(each.samefile(source) for each in (file, *file.parents))
    return False
