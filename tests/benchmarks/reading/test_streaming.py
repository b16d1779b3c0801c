import json
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.benchmarks import spool
from membench.benchmarks.custom import template
from membench.benchmarks.reading import decoding, json_stream
from membench.benchmarks.reading.files import read_records
from membench.errors import InputError
from tests.support.samples import (
    beam_chat,
    beam_probes,
    cases_of,
    locomo_record,
    longmemeval_record,
    opened,
    turns_of,
    write_json,
)

pytestmark = pytest.mark.slow
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
RECORDS = {
    "locomo": locomo_record(),
    "longmemeval": longmemeval_record(),
    "beam": {"conversation_id": "1", "chat": beam_chat(), "probing_questions": beam_probes()},
    "custom": json.loads(template("json"))["conversations"][0],
}


@given(st.lists(VALUES, max_size=5), st.integers(1, 40), st.booleans(), st.sampled_from([None, 1]))
def test_streaming_equals_loading_wherever_the_chunks_end(monkeypatch, values, chunk, escaped, indent):
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    Path("data.json").write_bytes(json.dumps(values, ensure_ascii=escaped, indent=indent).encode())
    assert [record.value for record in read_records(Path("data.json"))] == values


@given(st.data())
def test_a_file_cut_short_is_never_taken_for_a_smaller_one(data):
    whole = json.dumps([longmemeval_record(), longmemeval_record("q2")]).encode()
    Path("data.json").write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(InputError, match=r"data\.json"):
        opened("longmemeval", "data.json")


@pytest.mark.parametrize("benchmark", RECORDS)
@given(data=st.data())
def test_any_value_in_any_field_is_read_or_refused_without_a_crash(benchmark, data):
    record = parent = json.loads(json.dumps(RECORDS[benchmark]))
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[key], dict | list) or not data.draw(st.integers(0, 4)):
            break
        parent = parent[key]
    parent[key] = data.draw(VALUES)
    with suppress(InputError):
        for case in cases_of(opened(benchmark, write_json("data.json", [record]))):
            assert all(set(question.evidence) <= turns_of(case).keys() for question in case.questions)


@pytest.mark.parametrize("benchmark", ["longmemeval", "custom"])
def test_memory_follows_the_largest_case_and_not_the_file(benchmark):
    def record(number):
        message = {"role": "user", "content": "word " * 40_000}
        if benchmark == "custom":
            return {"id": number, "messages": [message], "question": "Which?", "answer": "word"}
        return longmemeval_record(f"q{number}") | {"haystack_sessions": [[message], [], []]}

    path = write_json("large.json", [record(number) for number in range(150)])
    opened(benchmark, write_json("small.json", [record(0)]))  # So that no import is counted.
    tracemalloc.start()
    try:
        assert len(opened(benchmark, path).questions) == 150
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("deep.json", "[" * 70 + "]" * 70, "nested more than 64 levels"),
        ("deeper.json", "[" * 100_000, "nested more than 64 levels"),
        ("large.json", '[{"text": "' + "x" * 4_000_000, "larger than the limit of 1 MB"),
        ("large.csv", "text\n" + "x" * 4_000_000, "line 2: the row is larger than the limit of 1 MB"),
        ("number.json", "[" + "9" * 10_000 + "]", "line 1 .*digits"),
        ("twice.json", '[{"text": "a", "text": "b"}]', "'text' appears twice"),
    ],
    ids=lambda value: value[:12],
)
def test_limits(monkeypatch, name, content, cause):
    monkeypatch.setattr(decoding, "MAX_RECORD_CHARACTERS", 1_000_000)
    Path(name).write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        opened("custom", name)


def test_text_that_no_database_would_take_is_cleaned():
    Path("data.jsonl").write_text(
        r'{"text": "a\u0000b \ud83d"} {"question": "q", "answer": "a"}', encoding="utf-8"
    )
    (case,) = cases_of(opened("custom", "data.jsonl"))
    assert case.sessions[0]["turns"][0]["text"] == "ab \ufffd"


def test_prepared_data_is_reused_until_it_or_the_file_changes(home):
    path = write_json("data.json", [longmemeval_record()])
    expected = cases_of(opened("longmemeval", path))
    (prepared,) = (home / "prepared").iterdir()
    inode = prepared.stat().st_ino
    assert cases_of(opened("longmemeval", path)) == expected and prepared.stat().st_ino == inode
    prepared.write_bytes(prepared.read_bytes()[:-30])
    assert cases_of(opened("longmemeval", path)) == expected
    for number in range(spool.KEPT_FILES + 2):
        write_json(path, [longmemeval_record(f"n{number}")])
        assert opened("longmemeval", path).questions[0].id == f"n{number}"
    assert len(list((home / "prepared").iterdir())) == spool.KEPT_FILES
