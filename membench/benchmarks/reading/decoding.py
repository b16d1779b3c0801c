"""Decodes bytes to text that is valid for every later stage."""

import codecs
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from membench.errors import InputError

MAX_RECORD_CHARACTERS = 160_000_000  # The largest real record, a BEAM 10M chat, has about 50 million.
MAX_DEPTH = 64

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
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


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Western text has few accented letters in a row; many mean another alphabet, which would be garbled."""
    assert isinstance(error, UnicodeDecodeError)
    run = error.object[error.start : error.start + 5]
    if len(run) == 5 and min(run) >= 0x80:
        raise error
    return run[:1].decode("cp1252"), error.start + 1


codecs.register_error("membench-windows-1252", _as_windows_1252)


def unreadable(path: Path, error: OSError) -> InputError:
    if path.is_dir():
        return InputError(f"{path} is a folder, but a file is needed.")
    if isinstance(error, FileNotFoundError):
        return InputError(f"There is no file at {path}.")
    return InputError(f"Cannot read {path}: {error.strerror or error}.")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, with every kind of line end read as a newline."""
    try:
        with path.open("rb") as raw:
            head = raw.peek(64)[:64]
            for signature, kind in _NOT_TEXT.items():
                if head.lstrip().startswith(signature):
                    raise InputError(f"{path} is {kind}.")
            encoding = _encoding(head)
            errors = "membench-windows-1252" if encoding == "utf-8-sig" else "replace"
            with io.TextIOWrapper(raw, encoding, errors) as text:
                yield text
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.") from None
    except OSError as error:
        raise unreadable(path, error) from None


def _encoding(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    for high_bytes, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    return "utf-8-sig"


def clean(value: Any, depth: int = 0) -> Any:
    """Without NULs, lone surrogates or NaN, which databases, encoders and model servers refuse."""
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
