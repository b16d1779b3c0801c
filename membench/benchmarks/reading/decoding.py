"""Decodes bytes to text that is valid for every later stage."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import chardet

from membench.errors import InputError

MAX_RECORD_CHARACTERS = 160_000_000  # The largest real record, a BEAM 10M chat, has about 50 million.
MAX_DEPTH = 64

_SAMPLE_BYTES = 1 << 20  # The start of a file, which its encoding is told from.
# Nearly any bytes pass for Windows-1252. These are another alphabet or damaged UTF-8, which it would garble.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{5}|\xc3[\x80-\xbf]|\xe2\x80")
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
    """Open a text file in the encoding that chardet finds, with every kind of line end read as a newline."""
    try:
        with io.BufferedReader(io.FileIO(path), _SAMPLE_BYTES) as raw:
            head = raw.peek().rstrip(bytes(range(128, 256)))  # The sample may end inside a letter.
            for signature, kind in _NOT_TEXT.items():
                if head[:64].lstrip().startswith(signature):
                    raise InputError(f"{path} is {kind}.")
            found = chardet.detect(
                head, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_SAMPLE_BYTES, compat_names=False
            )["encoding"]
            if found == "cp1252" and _NOT_WESTERN.search(head):
                raise UnicodeError
            with io.TextIOWrapper(raw, "utf-8-sig" if found in (None, "ascii") else found) as text:
                yield text
    except UnicodeError:
        raise InputError(f"The letters of {path} cannot all be read. Save it as UTF-8.") from None
    except OSError as error:
        raise unreadable(path, error) from None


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
