"""The user's own fields in chat requests."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from membench.command_line import command_for
from membench.errors import InputError
from membench.model_config import format_model_options, parse_model_options
from membench.models.cache.storage import SqliteCache
from membench.spec import RunSpec
from tests.models.helpers import MODEL, ask, finished, sdk_chat


def test_options_are_read_as_json_and_models_may_have_colons():
    texts = ["seed=7", "qwen3:8b:think=false", "qwen3:8b:stop=a=b", 'a/b:provider={"only": ["x"]}']
    assert parse_model_options(texts) == {
        "": {"seed": 7},
        "qwen3:8b": {"think": False, "stop": "a=b"},
        "a/b": {"provider": {"only": ["x"]}},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [("seed", "KEY=VALUE"), ("m:=1", "KEY=VALUE"), ("a={x:1}", "not valid JSON"), ("n=5", "cannot set n")],
)
def test_a_bad_option_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_model_options([text])


@settings(max_examples=50, derandomize=True, database=None)
@given(st.recursive(st.none() | st.booleans() | st.integers() | st.text() | st.just("true"), st.lists))
def test_a_written_option_reads_back(value):
    options = {"qwen3:8b": {"field": value}}
    assert parse_model_options(format_model_options(options)) == options


def test_the_command_has_the_options_without_their_secrets():
    options = parse_model_options(["seed=7", 'm:extra={"api_key": "sk-private-1"}'])
    spec = RunSpec(benchmark="demo", adapters=["bm25"], model_options=options)
    assert {"seed=7", 'm:extra={"api_key":"***"}'} <= set(shlex.split(command_for(spec)))
    assert spec.secrets() == ["sk-private-1"]


def test_options_reach_the_reader_the_judge_and_a_systems_own_calls(gateway, model_server):
    options = parse_model_options(["seed=1", "temperature=null", "gpt-4o:seed=2"])
    models = gateway(model_options=options).client("s")
    ask(models)
    ask(models, model="gpt-4o", role="judge")
    sdk_chat(models, seed=9, temperature=1)
    models.embed("text-embedding-3-small", ["Hello"])
    assert [call.body.get("seed") for call in model_server.calls] == [1, 2, 1, None]
    assert not any("temperature" in call.body for call in model_server.calls)


def test_a_limit_of_the_users_own_is_kept_and_a_cut_reply_is_not_paid_twice(gateway, model_server):
    model_server.reply = finished("length", "<think>Hm</think>It")
    assert ask(gateway(model_options={"": {"max_completion_tokens": 700}}).client("s")).truncated
    assert [call.body["max_tokens"] for call in model_server.chats] == [700]


def test_replies_are_reused_only_under_the_same_options(gateway, model_server, tmp_path):
    cache = SqliteCache(tmp_path / "cache.db")
    for options, paid in [
        ({}, 2),
        ({"gpt-4o": {"seed": 1}}, 2),
        ({"": {"seed": 1}}, 4),
        ({MODEL: {"seed": 1}}, 4),
    ]:
        models = gateway(replies=cache, model_options=options).client("s", sdk_scope="case")
        ask(models)
        sdk_chat(models)
        assert len(model_server.chats) == paid
    cache.close()
