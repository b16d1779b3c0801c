"""Faults that other memory harnesses have shown, where no test of a single part rules them out."""

import re
import time
from importlib.metadata import version
from pathlib import Path

import pytest

from membench.models.tokens import estimate_tokens
from membench.reports.render import markdown
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.results import get_detail, read_blob
from tests.support.engine import MODEL, card_of, database, resume_here, run_here
from tests.support.model_server import is_judging, plausible_reply
from tests.support.samples import locomo_record, write_json

pytestmark = pytest.mark.slow
SLOW_TO_LOAD = """
import time

from membench import Hit

class Slow:
    name = "slow"

    def load_sessions(self, sessions):
        started = time.perf_counter()
        time.sleep(0.3)
        self.loading_s = time.perf_counter() - started
        self.loaded_at = time.perf_counter()

    def search(self, query):
        return [Hit(f"{self.loading_s} {self.loaded_at}")]
"""


def locomo(*more_questions):
    record = locomo_record()
    record["qa"] += more_questions
    return {"benchmark": "locomo", "data": write_json("locomo.json", [record])}


def detail_of(run, row):
    return get_detail(database(), ResultKey(run.id, row.system, row.repeat, row.id))


def test_every_system_gets_the_same_reader_prompt_and_the_same_strict_judge(model_server):
    run = run_here("bm25", "full-context", "oracle", judge_models=[MODEL], cache=False, **locomo())
    card, frames = card_of(run), set()
    for row in card.questions:
        stored = detail_of(run, row)
        frames.add(
            (row.id, stored.prompt.replace(read_blob(database(), run.id, stored.result.context_key), ""))
        )
    assert len(frames) == 2
    judged = [call.prompt for call in model_server.chats if is_judging(call)]
    (rules,) = {prompt.split("\nQuestion:")[0] for prompt in judged}
    assert len(judged) == 6 + card.judging.check.probes
    assert "vaguer than the gold" in rules
    assert "generous" not in rules
    assert card.disclosure.prompts["judge/1/default"].text.startswith(rules)
    assert not any(system.name in prompt for system in card.systems for prompt in judged)


def test_the_reader_sees_dates_and_speakers_and_what_it_sees_is_what_is_counted(model_server):
    run = run_here("bm25", answer_model=MODEL, **locomo())
    for row in card_of(run).questions:
        stored = detail_of(run, row)
        context = read_blob(database(), run.id, stored.result.context_key)
        assert context in stored.prompt
        assert all(re.search("2023.*(Zoë|Sam):", line) for line in context.splitlines())
        assert row.context_tokens == estimate_tokens(context) > 0


def test_search_latency_leaves_out_ingestion():
    Path("slow.py").write_text(SLOW_TO_LOAD, encoding="utf-8")
    run = run_here("slow.py:Slow", **locomo())
    since = time.perf_counter()
    card = card_of(run)
    loading_s, loaded_at = map(float, detail_of(run, card.questions[0]).hits[0]["text"].split())
    latency = card.systems[0].latency
    assert (latency["write"].n, latency["search"].n) == (1, 2)
    assert latency["write"].p50 >= loading_s
    assert sum(row.search_s for row in card.questions) < since - loaded_at


@pytest.mark.parametrize(("categories", "asked"), [([], 2), (["1", "4", "5"], 4)])
def test_refusing_earns_nothing_unless_adversarial_questions_are_asked_for(model_server, categories, asked):
    traps = [
        {
            "question": f"What is Zoë's {pet} called?",
            "adversarial_answer": "Pixel",
            "evidence": [],
            "category": 5,
        }
        for pet in ("dog", "cat")
    ]
    card = card_of(run_here("refuse", judge_models=[MODEL], categories=categories, **locomo(*traps)))
    (refuse,) = card.systems
    assert (refuse.counts.selected, refuse.metrics["accuracy"].n, refuse.counts.correct) == (
        asked,
        asked,
        asked - 2,
    )
    assert not any(
        re.search("Gold answer: (Pixel|undefined|None)", call.prompt) for call in model_server.chats
    )
    assert any("The reference refuse scores 50.0%" in text for text in card.warnings) == bool(categories)
    assert ("| Trick question (id 5) | 2 | 100.0%" in markdown.render(card)) == bool(categories)
    assert card.headline.winner is None


def test_a_k_that_covers_the_history_is_measured_and_pointed_out():
    card = card_of(run_here("bm25", k=500, limit=4, context_tokens=10**6, **locomo()))
    assert card.systems[0].metrics["history_share"].value >= 0.5
    assert any(text.startswith("k=500 covers most of the history") for text in card.warnings)


def test_an_adapters_settings_and_sdk_version_are_disclosed():
    card = Report.of_run(database(), run_here("bm25", limit=1)).card
    (system,) = card.systems
    assert system.sdk_version == version("bm25s")
    page = markdown.render(card)
    assert all(markdown.escape(f"{name}={value}") in page for name, value in system.options.items())
    assert system.sdk_version in page


def test_a_resume_under_other_default_models_keeps_the_runs_own(model_server, monkeypatch):
    model_server.reply = lambda call: "Hmm." if is_judging(call) else plausible_reply(call)
    run = run_here(judge_models=[MODEL], **locomo())
    model_server.reply = plausible_reply
    for variable in ("MEMBENCH_ANSWER_MODEL", "MEMBENCH_JUDGE_MODEL"):
        monkeypatch.setenv(variable, "gpt-4o")
    card = card_of(resume_here(run))
    assert card.systems[0].metrics["accuracy"].n == 2
    assert {call.model for call in model_server.chats} == {MODEL}
    assert {each.judge for row in card.questions for each in row.verdicts} == {
        card.disclosure.reader["model"]
    }
