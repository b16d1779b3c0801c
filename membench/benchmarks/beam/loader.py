"""Finds BEAM's cases: in the pinned Parquet files, on the hub, or in the repository's folders."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from membench.benchmarks.beam.cases import read_case
from membench.benchmarks.downloading.downloads import fetch
from membench.benchmarks.downloading.sources import HUB_PREFIX, existing, hub_file
from membench.benchmarks.protocol import DataRequest, Dataset, Download, Identity
from membench.benchmarks.reading.files import read_json, read_records, sha256_of, sha256_of_all
from membench.benchmarks.reading.mending import Tally
from membench.benchmarks.spool import spool
from membench.errors import InputError
from membench.records import Case

LICENCE = "CC BY-SA 4.0"
CASES = {"100K": 20, "500K": 35, "1M": 35, "10M": 10}
DEFAULT_SIZE = "100K"
_QUESTIONS_PER_CASE = 20
_REVISIONS = {
    "BEAM": "3205395e897e7318c7b094ef4e6047b9b82dbb03",
    "BEAM-10M": "9b2096193fe74e2837e4713e483351e19817773c",
}
_CHAT, _TRUNCATED_CHAT = "chat.json", "chat_trunecated.json"  # The repository's spelling.
_PROBES = Path("probing_questions", "probing_questions.json")


def _repository(size: str) -> str:
    return "BEAM-10M" if size == "10M" else "BEAM"


def _shard(stem: str, sha256: str, size: int) -> Download:
    repository = _repository(stem.partition("-")[0])
    root = f"https://huggingface.co/datasets/Mohammadta/{repository}/resolve/{_REVISIONS[repository]}"
    return Download(f"{root}/data/{stem}.parquet", f"beam/{stem}.parquet", sha256, size)


DOWNLOADS = {
    "100K": (
        _shard(
            "100K-00000-of-00001",
            "c0519be25907005ba873c927c50877471d550873039d96c041554d0075a78ace",
            5_429_768,
        ),
    ),
    "500K": (
        _shard(
            "500K-00000-of-00001",
            "af05921c979355038e1761b7cde3d2dd713200dd3071b278de0200f6c7f30122",
            33_956_263,
        ),
    ),
    "1M": (
        _shard(
            "1M-00000-of-00001",
            "41b5acbbb55a586b1305514ef9d9fb03365d9b3331b598a1c2dd7603d93ef533",
            66_156_374,
        ),
    ),
    "10M": (
        _shard(
            "10M-00000-of-00002",
            "31d96fd47ec56221d202e68792f26c00e49467dd4b36ee105c36ebd19ef78ad5",
            153_844_664,
        ),
        _shard(
            "10M-00001-of-00002",
            "a4f13fe25af51d57405ae41008689c31d1421377f3efde56a024b441deb2ee65",
            189_980_875,
        ),
    ),
}


def open_beam(request: DataRequest) -> Dataset:
    size = request.variant or DEFAULT_SIZE
    if request.data is None:
        return _open_rows(request, [fetch(file, request.home, request.progress) for file in DOWNLOADS[size]])
    if request.data.startswith(HUB_PREFIX):
        name, _, split = request.data.removeprefix(HUB_PREFIX).partition(":")
        split = split or request.variant or ("10M" if "10M" in name else size)
        rows = hub_file(f"{HUB_PREFIX}{name}:{split}", request)
        return _open_rows(request, [rows], hub_split=split)
    path = existing(request.data).absolute()
    if path.is_file():
        if path.name in {_CHAT, _TRUNCATED_CHAT}:
            return _open_folders(request, [path.parent], chosen=path.name)
        return _open_rows(request, [path])
    for folder in (path, path / size, path / "chats" / size):
        if cases := _case_folders(folder):
            return _open_folders(request, cases)
    if shards := _shards(path, request.variant):
        return _open_rows(request, shards)
    raise InputError(
        f"{path} holds no BEAM data of size {size}. Give a case's folder "
        f"(with {_CHAT} and {_PROBES.as_posix()}), a folder of those, or a Parquet file."
    )


def _case_folders(folder: Path) -> list[Path]:
    def is_case(path: Path) -> bool:
        return any((path / name).is_file() for name in (_CHAT, _TRUNCATED_CHAT, _PROBES))

    if is_case(folder):
        return [folder]
    return sorted(filter(is_case, folder.glob("*")), key=lambda path: (len(path.name), path.name))


def _shards(folder: Path, asked: str | None) -> list[Path]:
    """Return the Parquet files of the size asked for, or else of the smallest size that is there."""
    files = sorted([*folder.glob("*.parquet"), *folder.glob("data/*.parquet")])
    by_size = (
        [file for file in files if _size_in(file.name) == size] for size in ([asked] if asked else CASES)
    )
    return next(filter(None, by_size), [])


def _open_folders(request: DataRequest, folders: list[Path], chosen: str | None = None) -> Dataset:
    def chat_file(folder: Path) -> Path:
        truncated = request.options["chat"] == "truncated" and (folder / _TRUNCATED_CHAT).is_file()
        return folder / (chosen or (_TRUNCATED_CHAT if truncated else _CHAT))

    files = [(chat_file(folder), folder / _PROBES) for folder in folders]
    names = [folder.resolve().name for folder in folders]
    size = _settle_size(request, _size_in(folders[0].resolve().parent.name))
    cut = sum(chat.name == _TRUNCATED_CHAT for chat, _ in files)
    notes = (
        f"Cases read: {', '.join(names)}.",
        f"Cases read from {_TRUNCATED_CHAT}: {cut}; from {_CHAT}: {len(files) - cut}.",
    )
    sha256 = sha256_of_all(file for pair in files for file in pair)

    def read(tally: Tally) -> Iterator[Case]:
        for name, (chat, probes) in zip(names, files, strict=True):
            yield read_case(name, read_json(chat), read_json(probes), tally)

    return _spool(request, Identity("beam", size, None, sha256, False, LICENCE, notes=notes), read)


def _open_rows(request: DataRequest, files: list[Path], hub_split: str | None = None) -> Dataset:
    hashes = [sha256_of(file) for file in files]
    pinned = next((size for size, pins in DOWNLOADS.items() if hashes == [pin.sha256 for pin in pins]), None)
    identity = Identity(
        name="beam",
        variant=_settle_size(request, pinned or _size_in(hub_split or files[0].name)),
        revision=pinned and _REVISIONS[_repository(pinned)],
        sha256=sha256_of_all(files),
        pinned=pinned is not None,
        licence=LICENCE,
        # The hub's rows are saved in another form, which no pin describes.
        differs_from_pin=pinned is None and hub_split is None,
        notes=("A row holds one chat, so the option chat has no effect.",),
    )

    def read(tally: Tally) -> Iterator[Case]:
        for row in (row for file in files for row in read_records(file)):
            name = row.text("conversation_id").strip()
            yield read_case(name, row.child("chat"), row.child("probing_questions"), tally)

    return _spool(request, identity, read)


def _spool(request: DataRequest, identity: Identity, read: Callable[[Tally], Iterable[Case]]) -> Dataset:
    tally = Tally()
    questions: list[int] = []

    def counted() -> Iterator[Case]:
        for case in read(tally):
            questions.append(len(case.questions))
            yield case

    def revise(identity: Identity) -> Identity:
        whole = identity.pinned or questions == [_QUESTIONS_PER_CASE] * CASES.get(identity.variant or "", 0)
        return tally.noted(replace(identity, differs_from_pin=identity.differs_from_pin or not whole))

    # A chat's batches follow one another even where one is misdated.
    return spool(request, identity, counted, revise, keep_order=True)


def _size_in(name: str) -> str | None:
    words = re.split(r"[\W_]+", name.upper())
    return next((size for size in CASES if size in words), None)


def _settle_size(request: DataRequest, found: str | None) -> str | None:
    if found and request.variant not in {None, found}:
        raise InputError(f"{request.data} is BEAM {found}, not {request.variant}. Leave --variant out.")
    return found or request.variant
