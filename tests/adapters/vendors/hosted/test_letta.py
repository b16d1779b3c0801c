import time

import pytest

from membench import Query
from membench.errors import CallFailed, InputError
from tests.support.adapters import opened, session, system_of
from tests.support.conformance import assert_conforms
from tests.support.engine import card_of, run_here

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", ["letta"])]
AGENT = "letta:mode=agent"
HISTORY = [session(1, "2023-05-08T13:56:00", "Ines: My parrot is called Quill.")]


def test_the_agent_conforms_and_is_labelled(server):
    assert system_of(AGENT).traits.answers_itself
    assert not system_of("letta").traits.answers_itself
    assert_conforms(AGENT, model="gpt-4o-mini")
    assert server.names() == set()


def test_the_agent_has_the_readers_model_and_can_only_search(server):
    with opened(AGENT, model="gpt-4o-mini") as memory:
        memory.load_sessions(HISTORY)
        answer = memory.answer_query(Query("What is the parrot called?", asked_at="2024-01-02"))
        [agent] = server.agents.values()
    assert answer.endswith("Quill.")
    assert "2024-01-02" in server.prompts[0]
    assert (agent["model"], agent["tools"]) == ("openai-proxy/gpt-4o-mini", ["archival_memory_search"])
    assert agent["include_base_tools"] is False


def test_an_unfinished_answer_is_an_error_and_its_question_is_forgotten(server):
    with opened(AGENT, model="gpt-4o-mini") as memory:
        server.stop_reason = "max_steps"
        with pytest.raises(CallFailed, match="max_steps"):
            memory.answer_query(Query("First?"))
        server.stop_reason = "end_turn"
        memory.answer_query(Query("Second?"))
    assert server.prompts == ["First?", "Second?"]


@pytest.mark.parametrize(("spec", "model"), [(AGENT, "gpt-9"), (AGENT, None), ("letta:model=gpt-9", None)])
def test_another_model_is_never_substituted(server, spec, model):
    with (
        pytest.raises(InputError, match=r"letta:model=.*openai-proxy/gpt-4o-mini"),
        opened(spec, model=model),
    ):
        pass
    assert not server.sent("POST", "/")


def test_agents_are_created_no_faster_than_the_limit(server):
    began = time.monotonic()
    run_here("letta:agents_per_minute=60", max_cases=1, limit=1, repeats=3, workers=8)
    assert len(server.sent("POST", "/v1/agents/")) == 3
    assert time.monotonic() - began >= 2


def test_the_scorecard_says_which_letta_is_measured(server):
    assert system_of("letta").traits.labels == system_of(AGENT).traits.labels == ("V1 archival memory",)


def test_spent_credits_pause_the_run_and_cost_letta_no_question(server, monkeypatch):
    server.stop_reason = "insufficient_credits"
    monkeypatch.setenv("MEMBENCH_SETTLE", "0")
    run = run_here(f"{AGENT},model=gpt-4o-mini", max_cases=1, limit=2)
    [system] = card_of(run).systems
    assert (system.counts.pending, system.counts.error) == (2, 0)
    assert "The credits at Letta are spent" in run.job.stop_reason
