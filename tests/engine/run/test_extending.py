"""An extended run is a fresh run of its size, for the cost of only what is new."""

import json
from pathlib import Path

import pytest

from membench.engine.judging.rejudge import judge_again
from membench.engine.judging.repair import repair
from membench.engine.run.cleanup import delete_job
from membench.engine.run.extend import extend
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.model_config import Spending
from membench.reports.compare.repeat import plan_repeat
from membench.reports.compare.verify import verify
from membench.settings import load_settings
from membench.spec import JudgeSpec, SystemSpec
from membench.store.changes import ResultKey
from membench.store.jobs import update_job
from membench.store.listings import list_listings
from membench.store.reviews import set_override
from membench.store.runs import get_run
from tests.support.engine import MODEL, card_of, database, outcomes, run_here
from tests.support.scorecards import command

pytestmark = pytest.mark.slow
SIZED = "mine.py:Mine"
SIZED_CODE = """
class Mine:
    name = "mine"
    def __init__(self, size=0): ...
    def load_sessions(self, sessions): ...
    def search(self, query): return []
"""


def extended(run, *adapters, dry_run=False, **changes):
    job, entries = JobContext(), [SystemSpec.parse(text) for text in adapters]
    estimate = extend(job, load_settings(), run.id, entries, changes, dry_run)
    return estimate or get_run(database(), job.ids[0])


def own_data(name, questions, pet="cat"):
    """Two people, with this many questions about each."""
    people = [
        {
            "id": person,
            "sessions": [
                {
                    "date": "2024-03-04",
                    "messages": [{"speaker": person, "text": f"My {pet} {n} is Rex{n}."} for n in range(4)],
                }
            ],
            "questions": [{"question": f"Who is cat {n}?", "answer": f"Rex{n}"} for n in range(questions)],
        }
        for person in ("ann", "bo")
    ]
    Path(name).write_text(json.dumps({"conversations": people}), encoding="utf-8")
    return name


def test_it_has_a_fresh_runs_rows_for_the_cost_of_the_new_ones(model_server):
    paid = {"answer_model": MODEL, "cache": False}
    old = run_here("bm25", limit=4, **paid)
    before, calls = card_of(old), len(model_server.chats)
    estimate = extended(old, "recent", limit=12, dry_run=True)
    assert "New results: 20." in estimate.work and "must ingest conversations again: bm25" in estimate.work
    grown = extended(old, "recent", limit=12)
    assert len(model_server.chats) - calls == sum(line.calls for line in estimate.lines) == 2 * 20
    assert card_of(old) == before

    fresh = run_here("bm25", "recent", limit=12, **paid)
    delete_job(JobContext(), load_settings(), old.id)
    assert outcomes(grown) == outcomes(fresh)
    card = card_of(grown)
    for ours, theirs in zip(card.systems, card_of(fresh).systems, strict=True):
        assert ours.list_cost_usd == pytest.approx(theirs.list_cost_usd)
        assert (ours.written, ours.stored, ours.metrics) == (theirs.written, theirs.stored, theirs.metrics)
    assert card.system("bm25").cost_usd + before.system("bm25").cost_usd == pytest.approx(
        card.system("bm25").list_cost_usd
    )
    assert sorted(list_listings(database(), grown.id)) == sorted(list_listings(database(), fresh.id))
    assert verify(card).differences == [] and card.judge_standing == before.judge_standing
    shown = " ".join(command("show", grown.id).split())
    assert "8 questions" in shown and "look 2" in shown


def test_a_twin_joins_without_renaming_the_first_or_counting_as_a_look():
    Path("mine.py").write_text(SIZED_CODE, encoding="utf-8")
    old = run_here(f"{SIZED}:size=1", limit=3)
    card = card_of(extended(old, f"{SIZED}:size=2"))
    assert [system.name for system in card.systems] == ["mine", "mine (size=2)"]
    assert "mine [" not in command("compare", old.id, card.run.id)
    assert card.disclosure.looks == 1 and verify(card).differences == []
    delete_job(JobContext(), load_settings(), card.run.id)
    assert card_of(old).system("mine").counts.selected == 3


def test_more_conversations_keep_every_old_question_and_can_be_repeated():
    old = run_here(limit=6, max_cases=1)
    grown = extended(old, limit=7, max_cases=3)
    assert outcomes(old).items() < outcomes(grown).items() and len(outcomes(grown)) == 7
    again = plan_repeat(card_of(grown), load_settings()).spec
    assert outcomes(run_here(**again.model_dump())) == outcomes(grown)


def test_more_questions_on_the_same_logs_reuse_kept_memories():
    old = run_here(benchmark="custom", data=own_data("few.json", 1), keep=True)
    more, other = own_data("more.json", 3), own_data("other.json", 3, "dog")
    assert "Ingestions: 0." in extended(old, data=more, dry_run=True).work
    grown = extended(old, data=more)
    assert card_of(grown).system("bm25").written == card_of(old).system("bm25").written
    queried = run_here(benchmark="custom", data=more, eval_only=old.id)
    assert outcomes(grown) == outcomes(queried) and len(outcomes(grown)) == 6
    with pytest.raises(InputError, match="the messages of ann are not the same"):
        extended(old, data=other)
    with pytest.raises(InputError, match="the messages of ann are not the same"):
        run_here(benchmark="custom", data=other, eval_only=old.id)
    with pytest.raises(InputError, match="is not in the data as it was asked"):
        extended(grown, "recent", data="few.json")
    delete_job(JobContext(), load_settings(), old.id)
    assert "Ingestions: 2." in extended(grown, data=own_data("all.json", 4), dry_run=True).work


def test_the_headline_judge_and_the_overrides_carry_on(model_server):
    old = run_here(limit=2, answer_model=MODEL)
    judge_again(JobContext(), load_settings(), old.id, JudgeSpec(models=["gpt-4o"]), Spending())
    row = card_of(old).questions[0]
    label = "wrong" if row.outcome == "correct" else "correct"
    set_override(database(), ResultKey(old.id, "bm25", 0, row.id), label)
    card = card_of(extended(old, limit=3))
    assert [each.models for each in card.disclosure.judges] == [["gpt-4o"]]
    assert (card.disclosure.reader["model"], card.disclosure.overrides) == (MODEL, 1)
    assert any(f"other passes in {old.id}" in warning for warning in card.warnings)
    assert verify(card).differences == []


def test_corrected_and_dropped_golds_carry_on():
    old = run_here(benchmark="custom", data=own_data("few.json", 2))
    first, second, *_ = (row.id for row in card_of(old).questions)
    for question, gold in ((first, "Rex"), (second, None)):
        repair(JobContext(), load_settings(), old.id, question, gold, Spending())
    card = card_of(extended(old, data=own_data("more.json", 3)))
    golds = {row.id: row.gold for row in card.questions}
    assert (golds[first], second in golds, len(golds), verify(card).differences) == ("Rex", False, 5, [])
    with pytest.raises(InputError, match="which you corrected"):
        extended(old, "recent")


def test_an_edited_class_is_asked_nothing_more_but_can_join_as_a_rival():
    Path("mine.py").write_text(SIZED_CODE, encoding="utf-8")
    old = run_here(SIZED, limit=4)
    Path("mine.py").write_text(SIZED_CODE + "# Mended.", encoding="utf-8")
    with pytest.raises(InputError, match="code of mine has changed"):
        extended(old, limit=8)
    both = extended(old, f"{SIZED}:label=mended")
    was, now = card_of(both).systems
    assert was.source_sha256 == old.plan.systems[0].source_sha256 != now.source_sha256
    with pytest.raises(InputError, match="code of mine has changed"):
        extended(both, limit=8)


def test_what_is_no_extension_is_refused():
    old = run_here(limit=3)
    for changes, cause in (({}, "adds nothing"), ({"limit": 2}, "a higher one"), ({"k": 3}, "change k")):
        with pytest.raises(InputError, match=cause):
            extended(old, **changes)
    update_job(database(), old.id, state="cancelled")
    with pytest.raises(InputError, match="membench resume"):
        extended(old, limit=4)
