import random
from contextlib import closing

import pytest

from membench.errors import CallFailed
from membench.models.cache.storage import SqliteCache
from tests.models.helpers import MODEL, ask
from tests.support.engine import card_of, run_here
from tests.support.model_server import Raw, completion
from tests.support.providers import counting

WORDS = ["the", "cat", "sat", "on", "a", "warm", "mat", "all", "day"]


def prose(words, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


@pytest.mark.parametrize("keep", [4096, 2050])
@pytest.mark.parametrize("words", [4100, 5000, 9000, 40_000])
@pytest.mark.parametrize("cached", [None, "reported"])
def test_a_cut_prompt_fails_with_the_remedy(gateway, model_server, keep, words, cached):
    model_server.reply = counting(context=4096, keep=keep, cached=cached)
    opened = gateway()
    models = opened.client("s")
    assert ask(models, prose(4000)).value
    for seed in range(5):
        with pytest.raises(CallFailed, match=f"read only {keep:,}.*OLLAMA_CONTEXT_LENGTH"):
            ask(models, prose(words, seed))
    assert len(model_server.calls) == 6 + 1 + 2  # 4,000 is round enough for a probe, and a cut takes two.
    assert ask(models, prose(2050)).value
    assert "cut long prompts" in opened.adaptations()[0]


def test_a_cut_is_found_though_the_count_leaves_out_cached_tokens(models, model_server):
    model_server.reply = counting(context=4096, keep=2050, cached="omitted")
    ask(models, prose(1000))
    with pytest.raises(CallFailed, match="read only 2,050"):
        ask(models, prose(9000))


@pytest.mark.parametrize("cached", ["omitted", "apart", "reported"])
def test_cached_tokens_raise_no_false_alarm_and_cost_few_probes(models, model_server, cached):
    model_server.reply = counting(cached=cached)
    for seed in range(20):
        assert ask(models, f"{prose(7600)} {prose(1500 + 30 * seed, seed)}").value
    assert len(model_server.calls) <= 20 + (cached == "omitted")


def test_text_that_needs_few_tokens_is_no_alarm_and_hides_no_later_cut(models, model_server, usage):
    model_server.reply = counting(context=4096, keep=2050)
    for seed in range(5):
        assert ask(models, f"{prose(300, seed)} {'-' * 30_000}").value
    assert len(model_server.calls) == 5 + 1
    assert usage[1].cost_usd == -usage[1].saved_usd > 0
    with pytest.raises(CallFailed, match="cut a prompt"):
        ask(models, prose(6000))


def test_a_server_with_one_count_for_everything_raises_no_alarm(models, model_server):
    counted = {"usage": {"prompt_tokens": 10, "completion_tokens": 1}}
    model_server.reply = lambda call: Raw(body=completion(call, "x") | counted)
    assert all(ask(models, prose(words)).value for words in (1000, 9000))
    assert len(model_server.calls) == 2 + 2


def test_a_reply_that_was_cached_before_cuts_were_checked_is_not_reused(gateway, tmp_path, monkeypatch):
    with closing(SqliteCache(tmp_path / "cache.db")) as cache:
        with monkeypatch.context() as earlier:
            earlier.setattr("membench.models.cache.keys._FORMAT", 1)
            ask(gateway(replies=cache).client("s"), prose(9000))
        models = gateway(replies=cache).client("s")
        assert [ask(models, prose(9000)).cached for _ in range(2)] == [False, True]


FORGIVING = """
import contextlib, openai

class Forgiving:
    def open(self, context):
        self.proxy = context.models.proxy()

    def load_sessions(self, sessions):
        sdk = openai.OpenAI(base_url=self.proxy.base_url, api_key=self.proxy.api_key)
        messages = [{"role": "system", "content": "Extract it. " * 3000}, {"role": "user", "content": "Hi."}]
        with sdk, contextlib.suppress(Exception):
            sdk.chat.completions.create(model="gpt-4o-mini", messages=messages)

    def search(self, query):
        return []
"""


@pytest.mark.slow
def test_a_cut_that_an_sdk_swallows_is_still_an_error(model_server, tmp_path):
    (tmp_path / "forgiving.py").write_text(FORGIVING, encoding="utf-8")
    model_server.reply = counting(context=4096, keep=2050)
    card = card_of(run_here(f"{tmp_path / 'forgiving.py'}:Forgiving", limit=1, answer_model=MODEL))
    assert [row.outcome for row in card.questions] == ["error"]
    assert "OLLAMA_CONTEXT_LENGTH" in card.questions[0].error
