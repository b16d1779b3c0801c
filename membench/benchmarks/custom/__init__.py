"""The user's own conversations and questions."""

import hashlib
from pathlib import Path

from membench.benchmarks.bundled import bundled
from membench.benchmarks.custom.reading import read_cases
from membench.benchmarks.downloading.sources import locate
from membench.benchmarks.protocol import Benchmark, BenchmarkOption, DataRequest, Dataset, Identity
from membench.benchmarks.reading.dates import DAY_FIRST, MONTH_FIRST
from membench.benchmarks.reading.decoding import clean, unreadable
from membench.benchmarks.reading.files import DATA_SUFFIXES, sha256_of
from membench.benchmarks.reading.mending import Tally
from membench.benchmarks.spool import spool
from membench.errors import InputError
from membench.scoring.rules import Rules

LICENCE = "Your own"
TEMPLATE_FORMATS = ("json", "jsonl", "csv")


class _OwnRules(Rules):
    asks_in_time = True


def template(file_format: str) -> bytes:
    """Return a small working data file in this format, for the user to copy from."""
    if file_format not in TEMPLATE_FORMATS:
        raise InputError(f"There is no {file_format!r} template. Choose from: {', '.join(TEMPLATE_FORMATS)}.")
    return bundled(f"examples/conversations.{file_format}").read_bytes()


def open_custom(request: DataRequest) -> Dataset:
    path = locate(request)
    if path.is_dir():
        files = {file: clean(file.stem) for file in _data_files(path)}
        # A file's name can be a conversation's id, so it is part of what is hashed.
        listing = "".join(f"{sha256_of(file)} {name}\n" for file, name in files.items())
        sha256 = hashlib.sha256(listing.encode()).hexdigest()
    else:
        files, sha256 = {path: "conversation"}, sha256_of(path)
    order = request.options["date_order"]
    group_by = request.options["group_by"].strip()
    segments = tuple(filter(None, map(str.strip, request.options["segment"].split(","))))
    # Absent unless they are set, so that runs from before these options resume and compare.
    chosen = {"group_by": group_by, "segment": ",".join(segments)}
    options = {"date_order": order} | {name: value for name, value in chosen.items() if value}
    tally = Tally()
    return spool(
        request,
        Identity("custom", None, None, sha256, pinned=False, licence=LICENCE, options=options),
        lambda: read_cases(files, None if order == "auto" else order, tally, group_by, segments),
        tally.noted,
    )


def _data_files(folder: Path) -> list[Path]:
    try:
        visible = [file for file in folder.iterdir() if not file.name.startswith((".", "~$"))]
    except OSError as error:
        raise unreadable(folder, error) from None
    files = [file for file in visible if file.suffix.lower() in DATA_SUFFIXES and file.is_file()]
    if not files:
        raise InputError(f"The folder {folder} has no file that ends in {', '.join(DATA_SUFFIXES)}.")
    # Shorter names first, so that part-2 comes before part-10.
    return sorted(files, key=lambda file: (len(file.name), file.name))


BENCHMARK = Benchmark(
    name="custom",
    title="Your own data",
    summary="Your conversations and questions, as JSON, JSON Lines, CSV or hf:owner/name.",
    size="Any",
    licence=LICENCE,
    citation="",
    open=open_custom,
    rules=_OwnRules(),
    options=(
        BenchmarkOption(
            "date_order",
            "auto",
            "Whether the day or the month comes first in a date such as 01/02/2024. With auto, "
            "the other dates must show which.",
            ("auto", DAY_FIRST, MONTH_FIRST),
        ),
        BenchmarkOption(
            "group_by",
            "",
            "The field that names a person, such as user_id. All of a person's conversations then share "
            "one memory. By default each conversation has its own.",
        ),
        BenchmarkOption(
            "segment",
            "",
            "The fields to break the scores down by, such as plan or language, with commas between them.",
        ),
    ),
    needs_data=True,
)
