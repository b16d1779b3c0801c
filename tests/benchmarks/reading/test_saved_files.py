"""Files as people, Windows and spreadsheets save them read as the clean ones do."""

import csv
import io
import unicodedata
from pathlib import Path

import pytest

from membench.benchmarks.custom import TEMPLATE_FORMATS, template
from membench.benchmarks.reading import decoding
from membench.benchmarks.reading.dates import to_iso
from membench.errors import InputError
from tests.support.samples import (
    cases_of,
    locomo_record,
    longmemeval_record,
    opened,
    write_beam_case,
    write_json,
    write_perltqa,
    write_v2,
)

CSV = template("csv").decode().replace("\r\n", "\n")
HEADER, _, BODY = CSV.partition("\n")


def read(text, name="data.csv", **options):
    Path(name).write_bytes(text.encode())
    return cases_of(opened("custom", name, **options))


def with_delimiter(delimiter, **options):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, **options).writerows(csv.reader(io.StringIO(CSV)))
    return saved.getvalue()


def example(file_format):
    path = Path(f"example.{file_format}")
    path.write_bytes(template(file_format))
    return path


SOURCES = {f"custom {kind}": lambda kind=kind: example(kind) for kind in TEMPLATE_FORMATS} | {
    "locomo": lambda: write_json("locomo.json", [locomo_record()]),
    "longmemeval": lambda: write_json("lme.json", [longmemeval_record()]),
    "longmemeval-v2": lambda: write_v2("v2"),
    "beam": lambda: write_beam_case("1"),
    "perltqa": lambda: write_perltqa("perltqa"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_encodings_and_line_ends(source):
    path, benchmark = SOURCES[source](), source.split()[0]
    files = list(path.rglob("*.json*")) if path.is_dir() else [path]
    texts = {file: file.read_text(encoding="utf-8") for file in files}
    expected = cases_of(opened(benchmark, path))
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252"):
        for newline in ("\r\n", "\r"):
            for file, text in texts.items():
                file.write_text(text, encoding=encoding, newline=newline)
            assert cases_of(opened(benchmark, path)) == expected, (encoding, newline)


WESTERN = ["Café", "Zoë", "5 €", "it’s", "Größe", "£5", "ÆØÅ æøå", "SÃO PAULO, não", "¿Qué?", "°C ½", "plain"]
OTHERS = ["Привет всем", "日本語のテキスト", "😀"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


def decoded(content):
    Path("text.txt").write_bytes(content)
    with decoding.open_text(Path("text.txt")) as text:
        return text.read()


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_a_short_file_is_read_letter_for_letter(encoding):
    for word in WESTERN + OTHERS * (encoding in UNICODE):
        texts = [f"text,question\n{word},\n", f'{{"text": "{word}"}}']
        if not encoding.endswith(("-le", "-be")):  # A lone word with no byte-order mark is ambiguous.
            texts.append(word)
        assert [decoded(text.encode(encoding)) for text in texts] == texts


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
def test_the_only_accent_may_lie_anywhere_in_a_long_file(encoding):
    for before in (decoding._BLOCK - 1, decoding._BLOCK, 3 * decoding._BLOCK + 7):
        text = ("Some words.\n" * before)[:before] + "é, said Ann.\n"
        assert decoded(text.encode(encoding)) == text


def test_control_characters_do_not_stop_utf_8_from_being_read():
    assert decoded("\x1b[0mé\0\x1a".encode()) == "\x1b[0mé\0\x1a"


TABLES = {
    "semicolons": with_delimiter(";"),
    "tabs": with_delimiter("\t"),
    "all quoted": with_delimiter(",", quoting=csv.QUOTE_ALL),
    "a sep line": "sep=;\n" + with_delimiter(";"),
    "header case and spaces": HEADER.replace("_", " ").title().replace(",", " , ") + "\n" + BODY,
    "a title row": "Café export, March\n\n" + CSV,
    "empty rows": CSV.replace("\n", "\n,,,,,,,,\n\n"),
    "a repeated header": CSV.replace("sam,m1", f"{HEADER}\nsam,m1"),
    "an extra column": CSV.replace("\n", ",x\n"),
    "day first": CSV.replace("2024-03-04", "04/03/2024")
    .replace("2024-03-25", "25/03/2024")
    .replace("2024-04-02", "02/04/2024"),
    "month first": CSV.replace("2024-03-04", "3/4/24").replace("2024-03-25", "3/25/24"),
    "month names": CSV.replace("2024-03-04 09:30", '"March 4th, 2024 9:30 AM"'),
    "a category in capitals": CSV.replace("Pixel,fact", "Pixel,FACT."),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_as_spreadsheets_save_it(form):
    assert TABLES[form] != CSV
    assert read(TABLES[form]) == read(CSV)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace("2024-03-25 16:05,Z", "05/03/2024,Z"), "line 5: the date '05/03/2024' is ambiguous"),
        (CSV.replace("2024-03-25 16:05,Z", "March 2024,Z"), "line 5: 'March 2024' is not a date"),
        (CSV.replace("Noted.", "Noted, 1, 2, 3, 4, 5"), "line 3: the row has 14 cells"),
        (CSV.replace('24 people."', "24 people."), "line 2: a quoted value is not closed"),
        (CSV.replace("update,m4", "update,m9"), "line 7: the evidence 'm9'"),
        (CSV.replace("Harbour Beans,update", ",update"), "line 7: the field 'answer' is empty"),
        (CSV.replace("zoe,m2", "Zoe,m2"), "line 3: the conversation 'Zoe' .* nearly 'zoe'"),
        (CSV.replace("zoe,m2", ",m2"), "line 3: this message has no conversation_id"),
        (CSV.replace("sam,q4", "pat,q4"), "line 12: there is no conversation 'pat'"),
        (CSV.replace("zoe,q2", "zoe,q1"), "line 8: its id, 'q1', is also that of"),
        (CSV.replace("category", "Answer", 1), "line 1: the column 'answer' appears twice"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_broken_row_is_named_with_its_file_and_cause(text, cause):
    with pytest.raises(InputError, match=rf"data\.csv, {cause}"):
        read(text)


@pytest.mark.parametrize(("order", "date"), [("day-first", "2024-03-04"), ("month-first", "2024-04-03")])
def test_an_option_settles_an_ambiguous_date(order, date):
    cases = read(CSV.replace("2024-03-04 09:30", "04/03/2024"), date_order=order)
    assert date in [session["date"] for session in cases[0].sessions]


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("1:56 pm on 8 May, 2023", "2023-05-08T13:56:00"),
        ("2023/05/08 (Mon) 13:56", "2023-05-08T13:56:00"),
        ("May-08-2023", "2023-05-08"),
        ("28.05.2023 13:56", "2023-05-28T13:56:00"),
        ("2023-05-08T13:56:00.123Z", "2023-05-08T13:56:00+00:00"),
        ("Mon, 08 May 2023 13:56:00 GMT+2", "2023-05-08T13:56:00+02:00"),
        ("2023年5月8日", "2023-05-08"),
        ("20230508", "2023-05-08"),
        (45054.5, "2023-05-08T12:00:00"),
        (1683554160, "2023-05-08T13:56:00+00:00"),
        (1683554160000, "2023-05-08T13:56:00+00:00"),
    ],
)
def test_date_spellings(written, iso):
    assert to_iso(written) == iso


@pytest.mark.parametrize("written", ["2023", "8 May", "yesterday", "2023-02-30", "13/13/2023", "9" * 99])
def test_no_part_of_a_date_is_guessed(written):
    with pytest.raises(InputError, match="is not a date"):
        to_iso(written)


@pytest.mark.parametrize("source", SOURCES)
def test_the_wrong_benchmark_hints_at_the_right_one(source):
    path, right = SOURCES[source](), source.split()[0]
    for wrong in {"demo", "locomo", "longmemeval", "longmemeval-v2", "beam", "perltqa", "custom"} - {right}:
        with pytest.raises(InputError, match=f"try --benchmark {right}\\.$"):
            opened(wrong, path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04", "workbook"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (b"PAR1 and no more", "not a readable Parquet file"),
        ("text,question\nПривет всем,".encode("cp1251"), "Save it as UTF-8"),
        ("text,question\nKupiłam książkę,".encode("cp1250"), "Save it as UTF-8"),
        ("text,question\nZoë,".encode() + "Café\n".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_what_is_no_data_is_named(content, cause):
    Path("data.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        opened("custom", "data.csv")
