"""The mapping language that `command`, `http` and `mcp` share."""

import json
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench import Hit
from membench.adapters.generic.mapping.added_items import AddedItems
from membench.adapters.generic.mapping.config import Results
from membench.adapters.generic.mapping.placeholders import fill_json, fill_url
from membench.adapters.generic.mapping.replies import ServiceReply
from membench.errors import CallFailed

DATA = (st.text() | st.text('"\\{}k/?#&%.\n')).filter(lambda text: "\0" not in text)


@given(DATA)
def test_data_stays_one_json_value(text):
    template = {"q": "{query}", "in": ["<{query}>", "{{k}}"], "n": "{k}", "at": "{date}", "on": True}
    filled = fill_json(template, {"query": text, "k": 3, "date": None})
    assert json.loads(json.dumps(filled)) == {
        "q": text,
        "in": [f"<{text}>", "{k}"],
        "n": 3,
        "at": None,
        "on": True,
    }


@given(DATA.filter(lambda text: text not in ("", ".", "..")))
def test_data_stays_one_path_segment(text):
    _, first, segment = fill_url("/notes/{id}", {"id": text}).split("/")
    assert (first, unquote(segment)) == ("notes", text)
    assert not set(segment) & set("?#&")


@pytest.mark.parametrize("text", ["", ".", ".."])
def test_an_id_cannot_widen_a_delete(text):
    with pytest.raises(CallFailed, match="cannot stand in a URL"):
        fill_url("/notes/{id}", {"id": text})


@pytest.mark.parametrize(
    ("reply", "results", "texts"),
    [
        (ServiceReply('{\n "t": "a"\n}\n{\n "t": "b"\n}'), {"text": "t"}, ["a", "b"]),
        (
            ServiceReply("Found one.", {"result": [{"t": ["a", "b"]}]}),
            {"list": "result", "text": "t"},
            ["a\nb"],
        ),
        (ServiceReply('{"hits": ["a"]}', {"result": "text"}), {"list": "hits"}, ["a"]),
        (ServiceReply('{"documents": [["a", "b"]]}'), {"list": "documents.0"}, ["a", "b"]),
        (ServiceReply("a\nb"), {"memory_id": "id"}, ["a", "b"]),
    ],
)
def test_hits_are_found(reply, results, texts):
    assert reply.hits(Results(**results), "it") == [Hit(text) for text in texts]


def test_an_add_may_make_several_memories_or_none_but_must_say():
    assert ServiceReply('{"made": [{"id": "a"}, {"id": 2}]}').memory_ids("made.id", "it") == ["a", 2]
    assert ServiceReply('{"made": []}').memory_ids("made.id", "it") == []
    for text in ("{}", '{"id": ""}', '{"id": true}', "<html>"):
        with pytest.raises(CallFailed, match="returned no id at id"):
            ServiceReply(text).memory_ids("id", "it")


def test_added_items_survive_a_torn_write(tmp_path):
    file = tmp_path / "added.jsonl"
    AddedItems(file).add({"id": "t1", "session": "s1", "memory_id": 7})
    file.write_bytes(file.read_bytes() + b'\n{"added": {"id')
    AddedItems(file).add({"id": "t2", "session": "s2", "memory_id": 8})
    AddedItems(file).remove({"memory_id": 7})
    assert AddedItems(file).named_by(["memory_id"]) == [{"memory_id": 8}]
