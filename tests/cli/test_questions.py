import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from membench.cli.follow import _troubles
from membench.cli.main import app
from tests.support import listings
from tests.support.engine import card_of, database, run_here
from tests.support.pages import open_app, text_of

BROKEN = """import json


class Broken:
    def load_sessions(self, sessions):
        pass

    def search(self, query):
        return json.loads(query.text)
"""


def questions(*arguments, expect=0):
    done = CliRunner().invoke(app, ["questions", "latest", *arguments])
    assert done.exit_code == expect, done.output
    return done


@pytest.mark.slow
def test_whoever_reads_the_answers_is_told_that_their_judge_failed_its_check(db, model_server):
    model_server.reply = lambda call: "YES"
    run = run_here("bm25", limit=4, judge_models=["gpt-4o-mini"])
    warning = "The judge failed its check, so an answer marked correct may be wrong"
    assert warning in questions().stderr
    assert warning in text_of(open_app("Questions", run=run.id))


@pytest.mark.slow
def test_failures_are_listed_filtered_and_shown_in_full(db):
    rows = card_of(run_here("bm25", f"{listings.__file__}:Clips", k=3)).questions
    failed = [row for row in rows if row.cause not in (None, "nothing_to_find", "words_cannot_tell")]
    listed = json.loads(questions("--json").stdout)
    assert [(row["system"], row["id"]) for row in listed] == [(row.system, row.id) for row in failed]
    assert all(hit["text"] for row in listed for hit in row["hits"])
    assert len(json.loads(questions("--json", "--outcome", "all").stdout)) == len(rows) > len(failed)

    lost = next(row for row in failed if row.cause in ("lost_in_writing", "only_older_stored"))
    table = questions("--cause", lost.cause, "--system", "Clips").stdout
    assert lost.id in table
    assert "bm25" not in table
    shown = questions("--id", lost.id).stdout
    for part in (f"Gold: {lost.gold}", lost.evidence[0], "Clips: missed", "Retrieved 3 hits", "nearest to"):
        assert part in shown
    assert "Stored: every turn, word for word." in shown
    for flag in ("--id", "--system", "--cause", "--outcome"):
        assert "'nope'" in questions(flag, "nope", expect=2).stderr


@pytest.mark.slow
def test_an_exception_names_the_users_line_and_the_log_but_no_folder_in_the_scorecard(db, home):
    Path("broken.py").write_text(BROKEN, encoding="utf-8")
    run = run_here("broken.py:Broken", limit=1)
    [row] = card_of(run).questions
    assert row.error.endswith("(char 0) (broken.py, line 9)")
    log = home / "logs" / f"{run.id}.log"
    assert any(str(log) in line for line in _troubles(database(), run))
    log.parent.mkdir(exist_ok=True)
    log.touch()
    assert str(log) in questions("--id", row.id).stdout
