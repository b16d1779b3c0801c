"""Unpacks compressed files, up to one limit, so that a small file cannot fill the disk or the memory."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from membench.benchmarks.reading.decoding import unreadable
from membench.errors import InputError

# Logs that repeat their history pack to a hundredth or so; a zip bomb to a thousandth.
MAX_PACKING_RATIO = 500
MAX_UNPACKED_BYTES = 8_000_000_000
_ALWAYS_ALLOWED_BYTES = 10_000_000
_CHUNK = 1 << 20


class TooLarge(InputError):
    """An input that unpacks to more than the limit."""


class Allowance:
    """The bytes that one input may unpack to, however many layers of packing it has."""

    def __init__(self, name: object, size: int) -> None:
        self._name = name
        self._limit = max(_ALWAYS_ALLOWED_BYTES, size, min(MAX_PACKING_RATIO * size, MAX_UNPACKED_BYTES))
        self._used = 0

    def require(self, size: int) -> None:
        """Raise `TooLarge` unless `size` more bytes would fit."""
        if self._used + size > self._limit:
            raise TooLarge(
                f"{self._name} unpacks to more than {self._limit // 10**6:,} MB. An input may unpack to "
                f"{MAX_PACKING_RATIO} times its size, and to {MAX_UNPACKED_BYTES // 10**9} GB at most. "
                "If you trust it, unpack it yourself, or save it as JSON Lines."
            )

    def use(self, size: int) -> None:
        self.require(size)
        self._used += size

    def copy(self, source: IO[bytes] | gzip.GzipFile, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            while chunk := source.read(_CHUNK):
                self.use(len(chunk))
                file.write(chunk)

    def gunzip(self, path: Path, name: str, target: Path) -> None:
        """Unpack a gzip file to `target`. Errors call the file `name`."""
        try:
            with gzip.open(path) as packed:
                self.copy(packed, target)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{name} is not a readable gzip file ({error}).") from None


@contextmanager
def gunzipped(path: Path) -> Iterator[Path]:
    """Yield the file itself, or a temporary plain copy if it is gzipped. Errors name the original."""
    try:
        with path.open("rb") as raw:
            is_packed = raw.read(2) == b"\x1f\x8b"
        allowance = Allowance(path, path.stat().st_size)
    except OSError as error:
        raise unreadable(path, error) from None
    if not is_packed:
        yield path
        return
    with TemporaryDirectory(prefix="membench-") as folder:
        copy = Path(folder) / f"unpacked{Path(path.name.lower().removesuffix('.gz')).suffix}"
        try:
            allowance.gunzip(path, str(path), copy)
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None
        except OSError as error:
            raise InputError(f"Cannot unpack {path}: {error.strerror or error}.") from None
