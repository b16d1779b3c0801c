import itertools
import subprocess
import sys
from contextlib import closing

import pytest

from membench.models.cache.storage import SqliteCache
from membench.models.interface import Unreadable
from tests.models.helpers import ask, error, finished, together
from tests.support.model_server import ModelServer


@pytest.fixture
def replies(tmp_path):
    with closing(SqliteCache(tmp_path / "new" / "cache.db")) as cache:
        yield cache


def test_a_second_run_makes_no_calls_and_sees_the_same_replies(gateway, model_server, replies, usage):
    numbers = itertools.count()
    model_server.reply, model_server.latency_s = lambda call: str(next(numbers)), 0.02
    first, second = (gateway(replies=replies).client("s") for _ in range(2))
    before = together(lambda number: ask(first, f"q{number % 3}").value, 12)
    after = together(lambda number: ask(second, f"q{number % 3}"), 12)
    assert [reply.value for reply in after] == before
    assert {(reply.cached, reply.cost_usd, reply.seconds) for reply in after} == {(True, 0, None)}
    assert (len(model_server.calls), second.cache_hits) == (3, 12)
    assert (sum(each.calls for each in usage), sum(each.cached_calls for each in usage)) == (3, 21)


def test_everything_but_the_key_tells_requests_apart(gateway, model_server, replies):
    models = gateway(replies=replies).client("s")
    changes = [{}, {"prompt": "Hi"}, {"model": "gpt-4o"}, {"max_tokens": 9}, {"salt": "pass 2"}]
    assert not any(ask(models, **change).cached for change in changes)
    with ModelServer() as other:
        elsewhere = gateway(replies=replies, OPENAI_BASE_URL=other.url, OPENAI_API_KEY=other.key)
        assert not ask(elsewhere.client("s")).cached
    assert ask(gateway(replies=replies, OPENAI_API_KEY="sk-rotated").client("s")).cached
    assert not ask(gateway(replies=replies).client("s", cached=False)).cached
    assert not ask(gateway(replies=replies, cache=False).client("s")).cached


def test_unreadable_replies_and_truncated_verdicts_are_asked_again(gateway, model_server, replies):
    models = gateway(replies=replies).client("s")
    with pytest.raises(Unreadable):
        ask(models, parse=int)
    assert not ask(models).cached
    model_server.reply = lambda call: "7"
    assert ask(models, parse=int).value == 7
    model_server.reply = finished("length", "YES")
    assert not any(ask(models, "Judge", role="judge").cached for _ in range(2))


def test_a_run_served_from_the_cache_still_discloses_adaptations(gateway, model_server, replies):
    model_server.fault = lambda call: error(400, "No temperature.") if "temperature" in call.body else None
    first, second = gateway(replies=replies), gateway(replies=replies)
    assert [ask(each.client("s")).cached for each in (first, second)] == [False, True]
    assert second.adaptations() == first.adaptations() != []


def test_a_damaged_cache_warns_once_fails_nothing_and_is_left_alone(gateway, tmp_path, caplog):
    path = tmp_path / "cache.db"
    path.write_bytes(b"not a database" * 100)
    models = gateway(replies=SqliteCache(path)).client("s")
    assert [ask(models).cached for _ in range(2)] == [False, False]
    assert caplog.text.count("reply cache") == 1
    assert path.read_bytes() == b"not a database" * 100


def test_a_full_cache_keeps_what_it_has(replies):
    replies.put("old", "kept")
    replies.execute("PRAGMA max_page_count = 1")
    replies.put("new", "x" * 100_000)
    assert (replies.get("old"), replies.get("new")) == ("kept", None)


def test_processes_share_a_new_cache_and_need_not_close_it(tmp_path):
    script = (
        "import os, sys; from membench.models.cache.storage import SqliteCache\n"
        "cache = SqliteCache('shared.db')\n"
        "for number in range(100): cache.put(f'{sys.argv[1]}{number}', 'reply')\n"
        "os._exit(0)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    with closing(SqliteCache(tmp_path / "shared.db")) as cache:
        assert all(cache.get(f"{name}{number}") for name in "abc" for number in range(100))
