import gzip
import zipfile

import pyarrow
import pytest
from pyarrow import parquet

from membench.errors import InputError
from tests.support.drafts import draft_here
from tests.support.logs import CHATS, message_lists, read, write, zipped

RECORDS = list(message_lists(CHATS))


def test_a_folder_is_read_with_its_subfolders_and_gzip_files(tmp_path):
    write(tmp_path / "2024/03/a.jsonl", RECORDS[:2])
    plain = write(tmp_path / ".hidden/b.jsonl", RECORDS[2:])
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    (tmp_path / "broken.json").write_text("{oops")
    _, summary = read(tmp_path)
    assert (summary.sessions, summary.messages, summary.left_out) == (
        3,
        14,
        {"files that could not be read": 1},
    )
    assert "broken.json, line 1" in summary.warnings[0]


@pytest.mark.parametrize(
    "name", ["../a.json", "/a.json", "b/../../a.json", "..\\a.json", "C:/a.json", "../a.png"]
)
def test_a_zip_with_an_unsafe_path_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="unsafe path"):
        read(zipped(tmp_path / "logs.zip", {"fine.json": RECORDS, name: RECORDS}))


def test_a_zip_with_a_link_is_refused(tmp_path):
    link = zipfile.ZipInfo("a.json")
    link.external_attr = 0o120777 << 16
    with pytest.raises(InputError, match="unsafe path"):
        read(zipped(tmp_path / "logs.zip", {link: "b.json"}))


def test_what_unpacks_to_far_more_than_its_size_is_refused(tmp_path):
    each = gzip.compress(b" " * 4_000_000)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b"[" + b"[]," * 4_000_000 + b"[]]"))
    column = pyarrow.DictionaryArray.from_arrays([0] * 100, ["x" * 1_000_000])
    parquet.write_table(pyarrow.table({"text": column}), tmp_path / "a.parquet", compression="zstd")
    for path in (
        zipped(tmp_path / "plain.zip", {"a.json": b" " * 11_000_000}),
        zipped(tmp_path / "gzips.zip", {f"{n}.json.gz": each for n in range(9)}),
        tmp_path / "a.json.gz",
        tmp_path / "a.parquet",
    ):
        with pytest.raises(InputError, match=f"{path.name} unpacks to more than 10 MB"):
            read(path)


def test_an_export_may_be_a_zip_of_zips(tmp_path):
    inner = zipped(tmp_path / "inner.zip", {"a.json": RECORDS}).read_bytes()
    files = {"Conversations-0001.zip": inner, "profile.json": {}, "upload.zip": b"PK\x03\x04"}
    assert read(zipped(tmp_path / "logs.zip", files))[1].messages == 14


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.jsonl": '{"text": "a"}\n{"text": '}, r"logs\.zip: a\.jsonl, line 2: the JSON ends"),
        ({"manifest-1.json": {"files": []}}, "manifest of a Claude export, it only holds links"),
        ({"a.png": "x"}, "has no file that ends in .json"),
        (
            {"a.json": [{"sku": 1}]},
            r"logs\.zip: a\.json holds no messages in a known format\. Its fields are: sku",
        ),
        ({"a.json": [{"messages": [{"role": "system", "content": "x"}]}]}, r"system and tool messages \(1\)"),
        ({"[Content_Types].xml": "x"}, "Save the sheet as CSV"),
    ],
)
def test_errors_name_the_zip_and_the_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read(zipped(tmp_path / "logs.zip", files))


def test_a_missing_file_and_a_cut_zip(tmp_path):
    with pytest.raises(InputError, match="There is no file at"):
        read(tmp_path / "logs.zip")
    path = zipped(tmp_path / "logs.zip", {"a.json": RECORDS})
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="not a readable zip"):
        read(path)


def test_a_draft_saved_among_its_logs_is_not_read_as_logs(tmp_path):
    folder = write(tmp_path / "logs/a.jsonl", RECORDS).parent
    before, _ = read(folder)
    draft_here(folder, folder / "questions.jsonl", plant=2)
    assert read(folder)[0] == before
