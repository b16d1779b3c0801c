"""The rules that make systems comparable, on real runs."""

import json
import sys
from collections import Counter

import pytest

from membench.benchmarks.bundled import bundled
from membench.errors import InputError
from membench.store.changes import ResultKey
from membench.store.results import get_detail
from tests.support.engine import MODEL, card_of, database, run_here
from tests.support.model_server import Raw, is_judging, plausible_reply

pytestmark = pytest.mark.slow


def detail(run, row):
    return get_detail(database(), ResultKey(run.id, row.system, row.repeat, row.id))


def test_a_keyless_run_has_no_accuracy_and_controls_frame_it(home):
    card = card_of(run_here("bm25", "oracle", "no-memory"))
    assert (card.run.state, card.coverage, card.disclosure.reader) == ("finished", "smoke", None)
    assert all("accuracy" not in system.metrics for system in card.systems)
    assert 0 < card.system("bm25").metrics["recall_at_k"].value < 1
    assert card.system("oracle").metrics["recall_at_k"].value == 1
    assert card.headline.ranking == ["bm25"]
    assert not list((home / "workspaces").iterdir())


def test_each_answer_is_read_and_judged_once_and_the_stored_prompt_is_the_one_sent(model_server):
    run = run_here("bm25", "no-memory", limit=10, judge_models=[MODEL], cache=False)
    assert Counter(map(is_judging, model_server.chats)) == {False: 20, True: 20 + 24}
    rows = card_of(run).questions
    assert all(len(row.verdicts) == 1 and row.outcome in ("correct", "wrong") for row in rows)
    sent = sorted(call.prompt for call in model_server.chats if not is_judging(call))
    assert sorted(detail(run, row).prompt for row in rows) == sent


def test_each_case_is_ingested_once_in_a_namespace_of_its_own(script):
    card = card_of(run_here(script.spec(), repeats=2))
    namespaces = [call["namespace"] for call in script.calls("load")]
    assert len(namespaces) == len(set(namespaces)) == 2 * len({row.case for row in card.questions})
    assert len(script.calls("search")) == len(card.questions)


def test_the_engine_enforces_k_and_records_the_cut(script):
    run = run_here(script.spec("hits=30"), "full-context", k=3, limit=4)
    for row in card_of(run).questions:
        cuts = Counter(hit["cut"] for hit in detail(run, row).hits)
        if row.system == "scripted":
            assert (len(row.retrieved), cuts) == (3, {None: 3, "k": 27})
        else:
            assert set(cuts) == {None}


def test_the_engine_enforces_the_context_budget(model_server):
    run = run_here("bm25", "full-context", context_tokens=100, limit=4, answer_model=MODEL)
    for row in card_of(run).questions:
        assert (row.context_tokens <= 100) == (row.system == "bm25")
        stored = detail(run, row)
        assert any(hit["cut"] == "budget" for hit in stored.hits) == (row.system == "bm25")
        assert all((hit["text"] in stored.prompt) == (hit["cut"] is None) for hit in stored.hits)


@pytest.mark.parametrize("fault", ["fail-load", "fail-search"])
def test_a_broken_system_has_errors_and_leaves_the_others_running(script, fault):
    script.start(fault)
    card = card_of(run_here(script.spec(), "bm25", limit=6))
    broken, sound = card.system("scripted").counts, card.system("bm25").counts
    assert (broken.error, broken.wrong, sound.error, sound.correct + sound.wrong) == (6, 0, 0, 6)


def test_a_search_that_hangs_is_an_error(tmp_path, monkeypatch):
    source = "import time\nclass Slow:\n name='slow'\n def load_sessions(s, x): pass\n"
    (tmp_path / "slow.py").write_text(source + " def search(s, q): time.sleep(30)\n", encoding="utf-8")
    monkeypatch.setenv("MEMBENCH_SEARCH_TIMEOUT", "0.05")
    rows = card_of(run_here("slow.py:Slow", limit=3, max_cases=1)).questions
    assert {row.outcome for row in rows} == {"error"}
    assert any("timed out" in row.error for row in rows)


@pytest.mark.parametrize(
    ("judging", "reply", "outcome"),
    [
        (False, Raw(400, {"error": {"message": "Too long", "code": "context_length_exceeded"}}), "error"),
        (False, {"content": None, "refusal": "I would rather not."}, "error"),
        (False, "", "error"),
        (True, "It is hard to say.", "unjudged"),
        (True, Raw(400, {"error": {"message": "Bad request"}}), "unjudged"),
    ],
)
def test_a_failed_call_is_never_a_wrong_answer(model_server, judging, reply, outcome):
    model_server.reply = lambda call: reply if is_judging(call) == judging else plausible_reply(call)
    card = card_of(run_here(limit=3, judge_models=[MODEL]))
    assert [row.outcome for row in card.questions] == [outcome] * 3
    assert "accuracy" not in card.system("bm25").metrics


def test_an_agentic_reader_searches_within_its_steps_and_they_are_recorded(model_server, script):
    def reply(call):
        return "Let me look.\nSEARCH: the bakery" if "Searches left" in call.prompt else plausible_reply(call)

    model_server.reply = reply
    run = run_here(script.spec(), "oracle", limit=2, answer_model=MODEL, reader="agentic", max_steps=3)
    card = card_of(run)
    assert card.disclosure.reader["mode"] == "agentic"
    assert len(script.calls("search")) == 6
    for row in card.questions:
        queries = [step["query"] for step in detail(run, row).steps]
        assert queries == [row.question, "the bakery", "the bakery"]
        assert "SEARCH" not in row.answer


def test_a_command_can_be_reader_and_judge(tmp_path):
    program = "import sys; print('YES' if 'Prediction:' in sys.stdin.read() else 'A guess')"
    (tmp_path / "agent.py").write_text(program, encoding="utf-8")
    card = card_of(run_here(limit=2, answer_model=f'command:"{sys.executable}" agent.py'))
    assert [(row.answer, row.outcome) for row in card.questions] == [("A guess", "correct")] * 2
    assert "agent.py" in card.disclosure.reader["model"]
    assert card.system("bm25").cost_usd is None


def test_an_oracle_without_evidence_is_disclosed_as_no_ceiling(tmp_path):
    case = {"messages": [{"role": "user", "content": "I keep bees."}]}
    case["questions"] = [{"question": "What do I keep?", "answer": "Bees"}]
    (tmp_path / "mine.json").write_text(json.dumps([case]), encoding="utf-8")
    (warning,) = run_here("oracle", benchmark="custom", data="mine.json").plan.warnings
    assert "no ceiling" in warning
    assert run_here("oracle", limit=1).plan.warnings == []


def test_a_system_tuned_on_the_benchmark_is_disclosed_as_such(model_server):
    tuned = "hybrid:embeddings=endpoint"
    card = card_of(run_here(tuned, "bm25", benchmark="locomo", data=bundled("demo.json"), limit=1))
    (warning,) = [text for text in card.disclosure.notes if "tuned" in text]
    assert "hybrid" in warning
    assert run_here(tuned, limit=1).plan.warnings == []


def test_one_adapter_enters_twice_only_under_two_names(script):
    run = run_here(script.spec("hits=1,label=one"), script.spec("hits=2"), limit=1)
    assert [system.name for system in run.plan.systems] == ["one", "scripted"]
    with pytest.raises(InputError, match="Two systems are called bm25"):
        run_here("bm25", "bm25")
