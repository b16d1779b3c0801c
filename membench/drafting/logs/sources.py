"""Lists the data files of a file, a folder or a zip, and unpacks those that are compressed."""

import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

from membench.benchmarks.reading.decoding import unreadable
from membench.benchmarks.reading.mending import Tally
from membench.benchmarks.reading.unpacking import copy_up_to, gunzip
from membench.errors import InputError

MAX_UNPACKED_BYTES = 8_000_000_000
MAX_FILES = 200_000
# Logs that repeat their history pack to a hundredth or so; a zip bomb to a thousandth.
MAX_PACKING_RATIO = 500
SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
OTHER_FILES = "files that hold no messages"
_HARMLESS_BYTES = 50_000_000


def data_files(path: Path, scratch: Path, left_out: Tally) -> dict[Path, str]:
    """Each file to read, with its name for messages. Compressed ones are unpacked into `scratch`."""
    try:
        if path.is_dir():
            files = {file: str(file) for file in _in_folder(path, left_out)}
        elif _starts_with(path, b"PK\x03\x04", b"PK\x05\x06"):
            files = _unzip(path, scratch / "zip", left_out)
        else:
            files = {path: str(path)}
        ordered = sorted(files, key=lambda file: (file.parent, len(file.name), file.name))
        room = MAX_UNPACKED_BYTES
        plain = {}
        for number, file in enumerate(ordered):
            target = file
            if _starts_with(file, b"\x1f\x8b"):
                target = scratch / str(number) / file.parent.name / file.name.removesuffix(".gz")
                room -= gunzip(file, files[file], target, min(_limit(file), room))
            plain[target] = files[file]
    except OSError as error:
        raise unreadable(Path(error.filename or path), error) from None
    if not plain:
        raise InputError(f"{path} has no file that ends in {', '.join(SUFFIXES)}.")
    return plain


def _starts_with(path: Path, *signatures: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith(signatures)


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in parts)


def _is_data(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(SUFFIXES)


def _in_folder(folder: Path, left_out: Tally) -> Iterator[Path]:
    for number, file in enumerate(folder.rglob("*")):
        if number >= MAX_FILES:
            raise InputError(f"{folder} has more than {MAX_FILES:,} files. Give the export's own folder.")
        if file.is_file() and not _is_hidden(file.relative_to(folder).parts):
            if _is_data(file.name):
                yield file
            else:
                left_out[OTHER_FILES] += 1


def _unzip(path: Path, folder: Path, left_out: Tally) -> dict[Path, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            _refuse_unsafe(path, archive.infolist())
            if "[Content_Types].xml" in archive.namelist():
                raise InputError(f"{path} is a workbook or another Office file. Save the sheet as CSV.")
            visible = [member for member in members if not _is_hidden(_parts(member))]
            wanted = [member for member in visible if _is_data(member.filename)]
            left_out[OTHER_FILES] += len(visible) - len(wanted)
            folder.mkdir(parents=True)
            _refuse_oversized(path, wanted, shutil.disk_usage(folder).free)
            files = {}
            for member in wanted:
                target = folder.joinpath(*_parts(member))
                if target in files:
                    raise InputError(f"{path} holds {member.filename[:80]!r} twice.")
                with archive.open(member) as packed:  # It ends at the size that was checked.
                    copy_up_to(packed, target, member.file_size)
                files[target] = f"{path}: {'/'.join(_parts(member))}"
            return files
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise InputError(
            f"{path} is not a readable zip ({error}). Download it again, or unpack it."
        ) from None


def _parts(member: zipfile.ZipInfo) -> tuple[str, ...]:
    return PurePosixPath(member.filename.replace("\\", "/")).parts


def _refuse_unsafe(path: Path, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_FILES:
        raise InputError(f"{path} holds more than {MAX_FILES:,} files. Export a shorter period.")
    for member in members:
        parts = _parts(member)
        leaves = ".." in parts or any(PureWindowsPath(part).anchor for part in parts)
        if leaves or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"{path} has an unsafe path, {member.filename[:80]!r}, so it was not unpacked.")
        if member.flag_bits & 1:
            raise InputError(f"{path} is protected by a password. Unpack it, and give the folder.")


def _refuse_oversized(path: Path, members: list[zipfile.ZipInfo], free_bytes: int) -> None:
    size = sum(member.file_size for member in members)
    if size > (limit := min(_limit(path), free_bytes)):
        raise InputError(
            f"{path} would unpack to {size // 10**6:,} MB, which is over the limit of {limit // 10**6:,} MB "
            "for this file and this disk. If you trust it, unpack it and give the folder."
        )


def _limit(path: Path) -> int:
    return min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, MAX_PACKING_RATIO * path.stat().st_size))
