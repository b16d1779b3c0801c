"""Decodes bytes to text that is valid for every later stage."""

import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import chardet

from membench.errors import InputError

MAX_RECORD_CHARACTERS = 160_000_000  # The largest real record, a BEAM 10M chat, has about 50 million.
MAX_DEPTH = 64

_BLOCK = 1 << 18
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# Nearly any bytes pass for Windows-1252. These are another alphabet or damaged UTF-8, which it would garble.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{5}|\xc3[\x80-\xbf]|\xe2\x80|[a-z][\xb3\xb9\xbf][a-z]")
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an old Office file. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF-": "a PDF document. Give JSON, JSON Lines or CSV",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`",
    b"<!DOCTYPE html": "a web page, not the data. Download the raw file",
}


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"it is nested more than {MAX_DEPTH} levels deep")


def unreadable(path: Path, error: OSError) -> InputError:
    if path.is_dir():
        return InputError(f"{path} is a folder, but a file is needed.")
    if isinstance(error, FileNotFoundError):
        return InputError(f"There is no file at {path}.")
    return InputError(f"Cannot read {path}: {error.strerror or error}.")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8, UTF-16, UTF-32 or Windows-1252 file, with every kind of line end read as a newline."""
    try:
        with io.BufferedReader(io.FileIO(path), _BLOCK) as raw:
            for signature, kind in _NOT_TEXT.items():
                if raw.peek()[:64].lstrip().startswith(signature):
                    raise InputError(f"{path} is {kind}.")
            with io.TextIOWrapper(raw, _encoding(_sample(raw))) as text:
                yield text
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.") from None
    except OSError as error:
        raise unreadable(path, error) from None


def _sample(raw: "io.BufferedReader[io.FileIO]") -> bytes:
    """Return the first block that is not plain ASCII, since a file's only accent may be on its last line."""
    head = raw.peek()
    if not (size := os.fstat(raw.fileno()).st_size) or not raw.seekable():
        return head
    blocks = (raw.read(_BLOCK) for _ in range(0, size, _BLOCK))
    # Four more bytes complete a character that starts at the block's end.
    sample = next((block + raw.read(4) for block in blocks if not block.isascii()), head)
    raw.seek(0)
    return sample


def _encoding(sample: bytes) -> str:
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=2 * _BLOCK, compat_names=False)
    if found["encoding"] == "cp1252" and _NOT_WESTERN.search(sample):
        raise UnicodeError
    return "utf-8-sig" if found["encoding"] in (None, "ascii") else str(found["encoding"])


def clean(value: Any, depth: int = 0) -> Any:
    """Remove from a value the NULs, lone surrogates and NaN that databases and model servers refuse."""
    if isinstance(value, str):
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                value = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return value.replace("\0", "")
    if depth > MAX_DEPTH:
        raise TooDeep
    if isinstance(value, dict):
        return {clean(key): clean(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [clean(item, depth + 1) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
