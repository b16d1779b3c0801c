"""Local systems forget and delete through their own calls, and share a store where they say so."""

import pytest

from membench import Query
from membench.settings import load_settings
from tests.support.adapters import Record, opened, session, system_of
from tests.support.deletion import HISTORY, LATER, assert_removes_only_what_is_asked
from tests.support.extraction import numbered

pytestmark = pytest.mark.slow
MODEL = "gpt-4o-mini"
SDKS = {"graphiti": "kuzu", "reme": "reme"}
BASELINES = [
    *("bm25", "word-overlap", "recent", "full-context"),
    *("dense:embeddings=endpoint", "hybrid:embeddings=endpoint,facts=true"),
]


@pytest.mark.parametrize("spec", [*BASELINES, "mem0", "graphiti", "reme"])
def test_only_what_is_asked_is_removed(spec, server, tmp_path):
    pytest.importorskip(SDKS.get(spec, "membench"))
    shared = tmp_path / "shared"
    assert_removes_only_what_is_asked(spec, shared)
    assert any(shared.glob("*")) == system_of(spec).traits.shares_store


def test_a_replaced_fact_stays_replaced_when_the_middle_one_is_forgotten(server):
    def replacing_the_known(call):
        known, [said] = numbered(call, "Known facts"), numbered(call, "Messages").values()
        return f'[{{"message": 1, "fact": "{said}", "replaces": {list(known)}}}]'

    server.reply, record = replacing_the_known, Record()
    spec = "hybrid:embeddings=endpoint,facts=true,supersede=true"
    moves = [
        session(at, None, f"Ada: I live in {city}.") for at, city in enumerate(["Porto", "Oslo", "Lima"])
    ]
    with opened(spec, model=MODEL, record=record, keep=True) as hybrid:
        hybrid.load_sessions(moves)
        hybrid.forget(["s1"])
    with opened(spec, model=MODEL, record=record, reopened=True) as hybrid:
        assert [hit.source_ids for hit in hybrid.search(Query("Porto"))] == [("t2-0",)]
        hybrid.forget(["s2"])
        assert [hit.source_ids for hit in hybrid.search(Query("Porto"))] == [("t0-0",)]


def test_reme_keeps_no_transcript_of_what_was_removed(server):
    pytest.importorskip("reme")
    record = Record()

    def in_files(name):
        files = (load_settings().home / "workspaces" / record.namespace).rglob("*.jsonl")
        return any(name in path.read_bytes() for path in files)

    with opened("reme", model=MODEL, record=record) as reme:
        reme.load_sessions(HISTORY[:2])
        reme.forget(["s2"])
        assert (in_files(b"Quillfeather"), in_files(b"Wavecrest")) == (True, False)
        reme.delete()
        assert not in_files(b"Quillfeather")


def test_an_audit_leaves_no_vectors_in_the_cache(server, tmp_path):
    for _ in range(2):
        record = Record()
        with opened("dense:embeddings=endpoint", record=record, shared=tmp_path) as dense:
            dense.load_sessions(HISTORY)
        assert not record.warnings
    assert not list(tmp_path.rglob("vectors.db"))


def test_mem0_shows_its_model_a_deleted_users_last_messages(server, tmp_path):
    """Mem0's own fault, which `docs/audit.md` reports. No search shows it."""
    with opened("mem0", model=MODEL, shared=tmp_path) as mem0:
        mem0.load_sessions(HISTORY)
        mem0.delete()
        mem0.load_sessions(LATER)
    assert "Wavecrest" in server.chats[-1].prompt
