"""Lists the data files of a file, a folder or a zip, and unpacks those that are compressed."""

import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

from membench.benchmarks.reading.decoding import unreadable
from membench.benchmarks.reading.files import DATA_SUFFIXES
from membench.benchmarks.reading.mending import Tally
from membench.benchmarks.reading.unpacking import Allowance
from membench.errors import InputError

MAX_FILES = 200_000
OTHER_FILES = "files that hold no messages"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")


def data_files(path: Path, scratch: Path, left_out: Tally) -> tuple[dict[Path, str], int]:
    """Return the files to read, each with its name for messages, and the input's size in bytes.

    Compressed files are unpacked into `scratch`.
    """
    try:
        given = _wanted(_in_folder(path), left_out) if path.is_dir() else [str(path)]
        size = sum(Path(name).stat().st_size for name in given)
        allowance = Allowance(path, size)
        files = {Path(name): name for name in given}
        for depth in range(2):  # An export may be a zip of zips.
            for number, file in enumerate([file for file in files if _starts_with(file, *_ZIP)]):
                files |= _unzip(file, files.pop(file), scratch / f"zip{depth}-{number}", allowance, left_out)
                if len(files) > MAX_FILES:
                    raise InputError(f"{path} holds more than {MAX_FILES:,} files. Export a shorter period.")
        ordered = sorted(files, key=lambda file: (file.parent, len(file.name), file.name))
        plain = {}
        for number, file in enumerate(ordered):
            target = file
            if _starts_with(file, b"\x1f\x8b"):
                target = scratch / str(number) / file.parent.name / file.name.removesuffix(".gz")
                allowance.gunzip(file, files[file], target)
            plain[target] = files[file]
    except OSError as error:
        raise unreadable(Path(error.filename or path), error) from None
    if not plain:
        raise InputError(f"{path} has no file that ends in {', '.join(DATA_SUFFIXES)}.")
    return plain, size


def _starts_with(path: Path, *signatures: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith(signatures)


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in parts)


def _wanted(names: Iterable[str], left_out: Tally) -> list[str]:
    """Pick the data files, and the zips that are part of the export rather than somebody's attachments."""
    names = list(names)
    data = [name for name in names if name.lower().removesuffix(".gz").endswith(DATA_SUFFIXES)]
    zips = [name for name in names if name.lower().endswith(".zip")]
    wanted = data + [name for name in zips if not data or "conversations" in Path(name).name.lower()]
    left_out[OTHER_FILES] += len(names) - len(wanted)
    return wanted


def _in_folder(folder: Path) -> Iterator[str]:
    for number, file in enumerate(folder.rglob("*")):
        if number >= MAX_FILES:
            raise InputError(f"{folder} has more than {MAX_FILES:,} files. Give the export's own folder.")
        if file.is_file() and not _is_hidden(file.relative_to(folder).parts):
            yield str(file)


def _unzip(path: Path, name: str, folder: Path, allowance: Allowance, left_out: Tally) -> dict[Path, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            _refuse_unsafe(name, archive.infolist())
            if "[Content_Types].xml" in archive.namelist():
                raise InputError(f"{name} is a workbook or another Office file. Save the sheet as CSV.")
            visible = (m.filename for m in archive.infolist() if not (m.is_dir() or _is_hidden(_parts(m))))
            wanted = list(map(archive.getinfo, _wanted(visible, left_out)))
            allowance.require(sum(member.file_size for member in wanted))
            files = {}
            for member in wanted:
                target = folder.joinpath(*_parts(member))
                if target in files:
                    raise InputError(f"{name} holds {member.filename[:80]!r} twice.")
                with archive.open(member) as packed:
                    allowance.copy(packed, target)
                files[target] = f"{name}: {'/'.join(_parts(member))}"
            return files
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise InputError(
            f"{name} is not a readable zip ({error}). Download it again, or unpack it."
        ) from None


def _parts(member: zipfile.ZipInfo) -> tuple[str, ...]:
    return PurePosixPath(member.filename.replace("\\", "/")).parts


def _refuse_unsafe(path: str, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_FILES:
        raise InputError(f"{path} holds more than {MAX_FILES:,} files. Export a shorter period.")
    for member in members:
        parts = _parts(member)
        leaves = ".." in parts or any(PureWindowsPath(part).anchor for part in parts)
        if leaves or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"{path} has an unsafe path, {member.filename[:80]!r}, so it was not unpacked.")
        if member.flag_bits & 1:
            raise InputError(f"{path} is protected by a password. Unpack it, and give the folder.")
