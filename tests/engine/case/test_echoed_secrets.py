"""A key that a hit, an answer, a model's reply or saved state repeats is stored nowhere."""

import json
import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.engine.case.echoed_secrets import EchoedSecrets
from membench.errors import InputError
from membench.settings import load_settings
from tests.support.adapters import system_of
from tests.support.engine import card_of, run_here

KEY = "SECRET123456"
ECHOING = """
from membench import Hit

class Searches:
    reopenable = True
    def __init__(self, api_key=""): self.key = api_key
    def open(self, context):
        state = {"headers": [f"Bearer {self.key}"], self.key: 1}
        if context.reopened:
            assert context.state == state, "The saved state came back changed."
        else:
            context.save_state(state)
            context.warn(f"Using {self.key}")
    def load_sessions(self, sessions): pass
    def search(self, query): return [Hit(f"The key is {self.key}", [self.key], date=self.key)]

class Answers:
    def __init__(self, api_key=""): self.key = api_key
    def load_sessions(self, sessions): pass
    def answer(self, question): return f"The key is {self.key}"
"""
SLICE = {"max_cases": 1, "limit": 2}


@pytest.fixture
def echoing():
    Path("echoing.py").write_text(ECHOING, encoding="utf-8")
    return [f"echoing.py:{name}:api_key={KEY}" for name in ("Searches", "Answers")]


def everything_stored():
    """Every file in the home folder, and every compressed value of its databases."""
    files = [path for path in load_settings().home.rglob("*") if path.is_file()]
    stored = [path.read_bytes() for path in files]
    for path in (path for path in files if path.suffix == ".db"):
        with closing(sqlite3.connect(path)) as db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                for value in (value for row in db.execute(f'SELECT * FROM "{table}"') for value in row):
                    with suppress(TypeError, zlib.error):
                        stored.append(zlib.decompress(value))
    return b"".join(stored).decode(errors="replace")


def test_an_echoed_key_is_masked_and_the_memory_still_reopens(echoing):
    first = card_of(run_here(*echoing, **SLICE, keep=True))
    again = card_of(run_here(echoing[0], **SLICE, eval_only=first.run.id))
    assert [system.counts.error for card in (first, again) for system in card.systems] == [0, 0, 0]
    stored = everything_stored() + first.model_dump_json()
    assert "The key is ***" in stored
    assert KEY not in stored


def test_a_key_in_a_models_reply_is_masked(model_server, monkeypatch):
    key = load_settings().openai_api_key.get_secret_value()
    model_server.reply = lambda *_: f"You sent {key}. YES"
    card = card_of(run_here("bm25", **SLICE, answer_model="gpt-4o-mini", judge_models=["gpt-4o-mini"]))
    assert {row.answer for row in card.questions} == {"You sent ***. YES"}
    assert key not in everything_stored() + card.model_dump_json()


def secrets_with(**variables):
    return EchoedSecrets(system_of("http:url=http://me:pass-123456@127.0.0.1"), load_settings(**variables))


@pytest.mark.slow
def test_any_state_comes_back_whole():
    secrets = secrets_with(ZEP_API_KEY=KEY, MEM0_API_KEY=f"{KEY}-longer", LETTA_API_KEY="secret")
    texts = st.lists(st.sampled_from([KEY, "-longer", "pass-123456", "secret", "*", '"', "é"])).map("".join)
    values = st.recursive(
        texts | st.integers(),
        lambda each: st.lists(each, max_size=3) | st.dictionaries(texts, each, max_size=3),
        max_leaves=8,
    )

    @given(st.dictionaries(texts, values, max_size=3))
    def check(state):
        masked = secrets.masked_state(state)
        assert KEY not in json.dumps(masked)
        assert "pass-123456" not in json.dumps(masked)
        assert secrets.restored_state(masked) == state

    check()


def test_a_rotated_key_is_restored_and_a_missing_one_is_named():
    masked = secrets_with(ZEP_API_KEY=KEY).masked_state({"key": KEY})
    assert secrets_with(ZEP_API_KEY="rotated-123").restored_state(masked) == {"key": "rotated-123"}
    with pytest.raises(InputError, match="ZEP_API_KEY"):
        secrets_with().restored_state(masked)


def test_a_placeholder_key_leaves_the_history_alone():
    assert secrets_with(OPENAI_API_KEY="ollama").masked("I run ollama.") == "I run ollama."
