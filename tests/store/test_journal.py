from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from membench.store.changes import ResultChange, ResultKey
from membench.store.journal import Journal, discard, left_behind
from membench.store.runs import get_run
from membench.store.writer import Writer
from tests.support.runs import store_run


def answered(run_id, question, answer):
    return ResultChange(ResultKey(run_id, "alpha", 0, question), {"status": "done", "answer": answer})


@given(st.lists(st.lists(st.text(), max_size=3), min_size=1, max_size=5))
def test_it_holds_the_batch_being_committed_and_the_next_in_order(tmp_path, batches):
    discard(tmp_path, "r")
    with closing(Journal(tmp_path, "r")) as journal:
        for batch in batches:
            journal.turn()
            for text in batch:
                journal.append(answered("r", "q0", text))
    kept = [change.columns["answer"] for change in left_behind(tmp_path, "r")]
    assert kept == [text for batch in batches[-2:] for text in batch]


def test_the_next_writer_commits_what_was_left_up_to_a_torn_entry(db):
    run = store_run(
        db, {"alpha": 1}, questions=3, result=lambda *key: {"status": "pending"} if key[2] else {}
    )
    with closing(Journal(db.home, run.id)) as journal:
        for question in ("q0", "q1", "q2"):
            journal.append(answered(run.id, question, "From the journal"))
    file = db.home / "locks" / f"{run.id}.journal-a"
    file.write_bytes(file.read_bytes()[:-5])
    Writer(db, [run.id]).close()
    assert db.rows("SELECT question_id FROM result WHERE answer = 'From the journal'") == [("q1",)]
    assert not file.exists()


def test_an_interrupted_run_shows_what_its_journal_held_before_any_resume(db):
    run = store_run(db, {"alpha": 1}, questions=2, state="running", result=lambda *_: {"status": "pending"})
    with closing(Journal(db.home, run.id)) as journal:
        journal.append(answered(run.id, "q1", "From the journal"))
    assert get_run(db, run.id).state == "interrupted"
    assert db.rows("SELECT question_id, answer FROM result WHERE status = 'done'") == [
        ("q1", "From the journal")
    ]
