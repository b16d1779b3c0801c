"""Unpacks compressed files, up to a limit, so that a small file cannot fill the disk."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from membench.benchmarks.reading.decoding import unreadable
from membench.errors import InputError

_CHUNK = 1 << 20
_ALWAYS_ALLOWED_BYTES = 50_000_000
_NEVER_EXCEEDED_BYTES = 2_000_000_000
_MOST_TIMES_ITS_SIZE = 200


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary plain copy if it is gzipped. Errors name the file, not the copy."""
    try:
        with path.open("rb") as raw:
            is_packed = raw.read(2) == b"\x1f\x8b"
        allowed = max(_ALWAYS_ALLOWED_BYTES, _MOST_TIMES_ITS_SIZE * path.stat().st_size)
    except OSError as error:
        raise unreadable(path, error) from None
    if not is_packed:
        yield path
        return
    with TemporaryDirectory(prefix="membench-") as folder:
        copy = Path(folder) / f"unpacked{Path(path.name.lower().removesuffix('.gz')).suffix}"
        try:
            gunzip(path, str(path), copy, min(allowed, _NEVER_EXCEEDED_BYTES))
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None
        except OSError as error:
            raise InputError(f"Cannot unpack {path}: {error.strerror or error}.") from None


def gunzip(path: Path, name: str, target: Path, limit: int) -> int:
    """Returns the bytes written. `name` is what errors call the file."""
    try:
        with gzip.open(path) as packed:
            size = copy_up_to(packed, target, limit)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name} is not a readable gzip file ({error}).") from None
    if size > limit:
        raise InputError(f"{name} unpacks to more than {limit // 10**6:,} MB. If you trust it, unpack it.")
    return size


def copy_up_to(source: IO[bytes] | gzip.GzipFile, target: Path, limit: int) -> int:
    """Stops soon after `limit`, and returns the bytes written."""
    target.parent.mkdir(parents=True, exist_ok=True)
    size = 0
    with target.open("wb") as file:
        while size <= limit and (chunk := source.read(_CHUNK)):
            size += file.write(chunk)
    return size
