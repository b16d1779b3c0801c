"""Reads CSV as spreadsheets save it: any common delimiter, title rows, empty rows and untidy headers."""

import csv
import itertools
from collections.abc import Collection, Iterator
from typing import TextIO

from membench.benchmarks.reading import decoding
from membench.benchmarks.reading.fields import Record, field_key
from membench.errors import InputError
from membench.spec import repeated

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 30


class NoHeader(InputError):
    """A table in which no row names any of the expected columns."""


def table_records(text: TextIO, name: str, columns: Collection[str]) -> Iterator[Record]:
    """Yield a table's rows as records.

    The header is the first row that names the most of `columns` or, if none are given, the first widest row.
    """
    csv.field_size_limit(max(csv.field_size_limit(), decoding.MAX_RECORD_CHARACTERS))
    lines = _lines(text, name)
    head = list(itertools.islice(lines, _LINES_BEFORE_HEADER))
    skipped, delimiter = _find_header(head, name, columns)
    rows = _rows(itertools.chain(head[skipped:], lines), delimiter, name, skipped)
    where, header = next(rows)
    if twice := repeated(field_key(title) for title in header if field_key(title)):
        raise InputError(f"{where}: the column {twice[0]!r} appears twice.")
    for where, cells in rows:
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{where}: the row has {len(cells)} cells, but the header has {len(header)}. "
                f"Put double quotes round a value that contains {delimiter!r}."
            )
        if len(cells) > len(header):  # The extra cells are empty, but the others may have moved along.
            where += f" (more cells than the header: put double quotes round a value with {delimiter!r})"
        filled = itertools.zip_longest(header, cells, fillvalue="")
        yield Record({title: cell for title, cell in filled if title}, where)


def _lines(text: TextIO, name: str) -> Iterator[str]:
    limit = decoding.MAX_RECORD_CHARACTERS
    for number, line in enumerate(iter(lambda: text.readline(limit), ""), 1):
        if len(line) == limit:
            raise InputError(
                f"{name}, line {number}: the row is larger than the limit of {limit // 10**6} MB."
            )
        yield decoding.clean(line).lstrip("\ufeff\x1a")


def _rows(lines: Iterator[str], delimiter: str, name: str, skipped: int) -> Iterator[tuple[str, list[str]]]:
    # Strict, because an unclosed quote would otherwise swallow the following rows in silence.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        where = f"{name}, line {skipped + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(
                f'{where}: a quoted value is not closed properly ({error}). Inside quotes, write " as "".'
            ) from None
        if cells is None:
            return
        yield where, [cell.strip() for cell in cells]


def _find_header(head: list[str], name: str, columns: Collection[str]) -> tuple[int, str]:
    wanted = {field_key(column) for column in columns}

    def cells(row: int, delimiter: str) -> set[str]:
        found = next(csv.reader([head[row][:10_000]], delimiter=delimiter, skipinitialspace=True), [])
        return {field_key(cell) for cell in found} - {""}

    def has_numbers(row: int, delimiter: str) -> bool:
        return any(cell[0].isdigit() for cell in cells(row, delimiter))

    candidates = list(itertools.product(range(len(head)), _DELIMITERS))
    best = max(candidates, key=lambda place: len(cells(*place) & wanted), default=None)
    if best and cells(*best) & wanted:
        row, delimiter = best
        if has_numbers(row, delimiter):  # It may be data, with a cell such as "customer", under odd names.
            wide = (at for at in range(row) if len(cells(at, delimiter)) >= len(cells(row, delimiter)))
            row = next((at for at in wide if not has_numbers(at, delimiter)), row)
        return row, delimiter
    widest = max(candidates, key=lambda place: len(cells(*place)), default=None)
    if widest is None or not cells(*widest) or wanted:
        expected = f" with columns such as {', '.join(list(columns)[:6])}" if columns else ""
        raise NoHeader(f"{name} is neither JSON nor a table that has a header row{expected}.")
    return widest
