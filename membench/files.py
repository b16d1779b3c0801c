"""Writes files so that a kill never leaves half of one, and keeps the home folder to its owner."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from membench.errors import InputError

PRIVATE_FILE = 0o600
_PRIVATE_FOLDER = 0o700
_SENSITIVE = (".env", "membench.db*", "cache.db*", "vectors.db*", "drafts", "uploads", "people", "logs")
MAX_CONFIG_BYTES = 10_000_000
MAX_SCORECARD_BYTES = 500_000_000


def check_size(path: Path, limit: int, kind: str) -> None:
    """Refuse a file that is too large to be read whole. One that is absent is left to its reader."""
    with suppress(OSError):
        if (size := path.stat().st_size) > limit:
            raise InputError(
                f"{path} has {size // 10**6:,} MB, but {kind} is limited to {limit // 10**6} MB."
            )


@contextmanager
def replacing(path: Path, mode: int = PRIVATE_FILE) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once it is fully written. A missing folder is created.

    `mode` is for a new file. One that is replaced keeps its own, and a link keeps pointing to it.
    """
    target = Path(os.path.realpath(path))
    part = target.with_name(f".membench-{os.urandom(8).hex()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        part.touch(PRIVATE_FILE if target.exists() else mode)
        with part.open("wb") as file:
            yield file
        with suppress(OSError):  # It is new, or its file system has no modes.
            shutil.copymode(target, part)
        part.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            part.unlink()


@cache
def prepare_home(home: Path) -> None:
    """Create the home folder, close it to other accounts, and remove what killed processes left in it."""
    with suppress(OSError):  # Whatever next writes there says what is wrong.
        home.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
    for path in (home, *(found for pattern in _SENSITIVE for found in home.glob(pattern))):
        with suppress(OSError):
            mode = path.stat().st_mode
            if mode & 0o077 and not mode & stat.S_ISVTX:  # A sticky folder, such as /tmp, is everybody's.
                path.chmod(mode & _PRIVATE_FOLDER)
    remove_abandoned_scratch(home)


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """Make a temporary folder in the home folder, where it can be found and removed after a kill."""
    from filelock import FileLock

    folder = home / "tmp" / f"membench-{os.urandom(4).hex()}"
    with ExitStack() as stack:
        stack.callback(remove_abandoned_scratch, home)
        with suppress(OSError):  # A full disk is reported by the work itself.
            stack.enter_context(FileLock(f"{folder}.lock"))
            folder.mkdir(_PRIVATE_FOLDER)
        yield folder


@contextmanager
def scratch_in(home: Path) -> Iterator[None]:
    """Keep this process's temporary files in a `scratch_folder`."""
    before = tempfile.tempdir
    with scratch_folder(home) as folder:
        tempfile.tempdir = str(folder) if folder.is_dir() else before
        try:
            yield
        finally:
            tempfile.tempdir = before


def remove_abandoned_scratch(home: Path) -> None:
    """Remove the scratch folders whose lock no process holds any more."""
    for folder in list((home / "tmp").glob("membench-????????")):
        from filelock import FileLock

        lock = folder.with_suffix(".lock")
        with suppress(OSError):  # Such as the lock's time-out.
            with FileLock(lock, timeout=0):
                shutil.rmtree(folder)
            lock.unlink()
