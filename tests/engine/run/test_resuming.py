import hashlib
import shutil
from pathlib import Path

import pytest

from membench.benchmarks.bundled import bundled
from membench.engine.run.cleanup import clean_up, delete_job
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.settings import load_settings
from membench.store.jobs import own_job
from membench.store.progress import recent_problems
from membench.store.runs import list_runs
from tests.support.engine import MODEL, card_of, database, outcomes, resume_here, run_here
from tests.support.model_server import Raw, is_judging, plausible_reply

pytestmark = pytest.mark.slow


def test_a_resume_retries_unjudged_answers_and_never_a_wrong_one(model_server):
    verdicts = iter(["NO", "Perhaps"] * 3)
    model_server.reply = lambda call: next(verdicts) if is_judging(call) else plausible_reply(call)
    run = run_here(limit=6, judge_models=[MODEL], workers=1)
    model_server.reply, model_server.calls = (lambda call: "YES"), []
    counts = card_of(resume_here(run)).system("bm25").counts
    assert (counts.correct, counts.wrong, counts.unjudged) == (3, 3, 0)
    assert [is_judging(call) for call in model_server.chats] == [True] * (3 + 24)  # And the check.


def test_a_class_may_be_mended_only_until_it_has_a_result():
    def write(body):
        code = f"class Mine:\n def load_sessions(self, sessions): ...\n def search(self, query): {body}\n"
        Path("mine.py").write_text(code, encoding="utf-8")
        return hashlib.sha256(Path("mine.py").read_bytes()).hexdigest()

    write("raise KeyError('content')")
    run = run_here("mine.py:Mine", "bm25", limit=12)
    partly_mended = write("return [] if len(query.text) % 2 else 1 / 0")
    resume_here(run)
    mine = card_of(resume_here(run)).system("Mine")
    assert 0 < mine.counts.error < 12 and mine.source_sha256 == partly_mended
    write("return []")
    with pytest.raises(InputError, match="file of Mine has changed"):
        resume_here(run)
    assert card_of(run).system("Mine").counts == mine.counts


@pytest.mark.parametrize(("fault", "loads"), [("fail-search", 1), ("fail-load", 2)])
def test_a_resume_retries_errors_and_ingests_afresh_only_if_it_must(script, home, fault, loads):
    script.start(fault)
    run = run_here(script.spec(), max_cases=1)
    script.end(fault)
    resumed = outcomes(resume_here(run))
    assert len({call["namespace"] for call in script.calls("load")}) == len(script.calls("load")) == loads
    assert not list((home / "workspaces").iterdir())
    assert resumed == outcomes(run_here(script.spec(), max_cases=1))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Raw(503, {"error": {"message": "Down"}}), "stopped answering"),
        (Raw(401, {"error": {"message": "Revoked"}}), "rejected the key"),
        (Raw(429, {"error": {"message": "Pay up", "code": "insufficient_quota"}}), "quota"),
    ],
)
def test_a_lost_endpoint_pauses_the_run_and_makes_no_errors(model_server, monkeypatch, fault, cause):
    monkeypatch.setenv("MEMBENCH_ATTEMPTS", "2")
    model_server.fault = lambda call: fault if len(model_server.calls) > 9 else None
    run = run_here(limit=20, judge_models=[MODEL], workers=4)
    assert (run.state, recent_problems(database(), run.id)) == ("paused", [])
    assert cause in run.stop_reason
    model_server.fault = lambda call: None
    assert outcomes(resume_here(run)) == outcomes(run_here(limit=20, judge_models=[MODEL], cache=False))


def test_a_resume_refuses_changed_data_or_another_adapter(script, tmp_path):
    data = shutil.copy(bundled("demo.json"), tmp_path / "mine.json")
    script.start("fail-search")
    run = run_here(script.spec(), benchmark="locomo", data=data, limit=2)
    with pytest.raises(InputError, match="The spec has changed"):
        resume_here(run, script.spec("hits=2"))
    data.write_bytes(data.read_bytes().replace(b"Wren Street", b"Lark Street"))
    with pytest.raises(InputError, match="data set changed"):
        resume_here(run)


def test_two_resumes_cannot_both_proceed():
    run = run_here(limit=1)
    with own_job(database(), run.id), pytest.raises(InputError, match="still running"):
        resume_here(run)


def test_a_secret_option_is_not_stored_so_a_resume_asks_for_it(script):
    spec = script.spec("api_key=hunter2hunter2")
    script.start("fail-search")
    run = run_here(spec, limit=2)
    assert "hunter2" not in card_of(run).model_dump_json()
    script.end("fail-search")
    with pytest.raises(InputError, match=r"api_key .* is secret"):
        resume_here(run)
    assert card_of(resume_here(run, spec)).system("scripted").counts.error == 0


def test_cleanup_spares_kept_memories_and_folders_that_are_not_on_record(script, home):
    run = run_here(script.spec(), keep=True, max_cases=2)
    stranger = home / "workspaces" / "membench-0000"
    stranger.mkdir()
    assert clean_up(JobContext(), load_settings(), None, kept=False, adapters=()) == (0, [])
    assert clean_up(JobContext(), load_settings(), run.id, kept=True, adapters=()) == (2, [])
    assert list(stranger.parent.iterdir()) == [stranger]


def test_a_folder_that_cannot_be_removed_stays_on_record(script, monkeypatch):
    with monkeypatch.context() as locked:
        locked.setattr(shutil, "rmtree", lambda *arguments, **options: None)
        run = run_here(script.spec(), max_cases=1)
    assert "Cannot remove the folder" in card_of(run).system("scripted").warnings[0]
    assert clean_up(JobContext(), load_settings(), None, kept=False, adapters=()) == (1, [])


def test_deleting_a_run_removes_its_rows_and_memories_only(script, home):
    other = run_here(limit=2)
    before = outcomes(other)
    delete_job(JobContext(), load_settings(), run_here(script.spec(), keep=True, limit=2).id)
    assert [run.id for run in list_runs(database())] == [other.id]
    assert database().rows("SELECT DISTINCT run_id FROM result") == [(other.id,)]
    assert outcomes(other) == before
    assert not list((home / "workspaces").iterdir())
