import json

import pytest
from typer.testing import CliRunner

from membench.cli.main import app
from membench.engine.run.cleanup import delete_job
from membench.jobs.context import JobContext
from membench.reports.data.memories import listings_by_case, read_remembered
from membench.reports.render import markdown
from membench.settings import load_settings
from membench.store import listings
from membench.store.runs import list_runs
from tests.support import listings as systems
from tests.support.engine import card_of, database, run_here
from tests.support.pages import open_app, text_of
from tests.support.samples import write_json

TEXTS = ["I moved to Leeds last spring.", "We keep two <b>goats</b> now.", "Thanks!", "Thanks!"]


@pytest.fixture
def run(tmp_path):
    """Runs systems on two people, and then deletes the data."""
    messages = [{"id": f"m{at}", "role": "user", "text": text} for at, text in enumerate(TEXTS)]
    questions = [
        {"id": "q", "question": "Where did I move last spring?", "answer": "Leeds", "evidence": ["m0"]}
    ]
    people = [
        {"id": name, "messages": messages, "questions": [each | {"id": f"{name}-q"} for each in questions]}
        for name in ("ada", "bo")
    ]

    def run(*names, **fields):
        data = write_json(tmp_path / "people.json", {"conversations": people})
        adapters = [f"{systems.__file__}:{name}" if name[0].isupper() else name for name in names]
        stored = run_here(*adapters, benchmark="custom", data=str(data), **fields)
        data.unlink()
        return stored

    return run


def memories(*arguments, expect=0):
    result = CliRunner().invoke(app, ["memories", *arguments])
    assert result.exit_code == expect, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.mark.slow
def test_flags_reach_the_scorecard_the_terminal_and_the_page(run):
    stored = run("Notes", "Embellishes", "Repeats", "Forgets", "Unlisted", "bm25")
    card = card_of(stored)
    counts = {
        s.name: s.stored and (s.stored.memories, s.stored.unsupported, s.stored.duplicate)
        for s in card.systems
    }
    assert counts == {
        **{"Notes": (8, 0, 0), "Embellishes": (8, 4, 0), "Repeats": (24, 0, 16)},
        **{"Forgets": (6, 0, 0), "Unlisted": None, "bm25": (8, 0, 0)},
    }
    assert "What was stored" in markdown.render(card) and "16 (66.7%)" in memories("latest")

    rows = memories("latest", "--system=Embellishes", "--case=bo", "--flagged", "--json")
    assert [(row["case"], row["source_ids"], row["flags"], row["unsaid"]) for row in rows] == [
        ("bo", ["m0"], ["unsupported"], ["Monaco"]),
        ("bo", ["m1"], ["unsupported"], ["55"]),
    ]
    assert "Possibly not held: Leeds" in memories("latest", "--system=Forgets", "--flagged")
    assert "Choose from: Notes, Embellishes" in memories("latest", "--system=Unlisted", expect=2)
    assert "so they are left out: Unlisted." in memories("latest", "--flagged")
    assert "Choose from: ada, bo" in memories("latest", "--case=cy", expect=2)

    page = text_of(open_app("Memories", question="bo-q"))
    assert "nobody seems to have said “Monaco”" in page and page.count("No memory seems to hold") == 1
    assert "word for word: Notes, bm25. Not shown, for lack of a list of memories: Unlisted." in page
    assert "Possibly not held by Forgets: “Leeds”" in text_of(open_app("Memories", show="not_held"))
    page = text_of(open_app("Memories", text="GOATS", show="duplicate", page="x"))
    assert "<b> goats </b>" in page and "duplicate of no. 2" in page and "Leeds" not in page


def test_baselines_share_one_copy_of_each_conversation(run):
    run("bm25", "recent", "full-context", repeats=2)
    assert database().rows("SELECT count(*), count(data) FROM listing") == [(8, 0)]
    assert database().rows("SELECT case_id FROM conversation ORDER BY 1") == [("ada",), ("bo",)]
    rows = memories("latest", "--system=bm25", "--case=ada", "--search=leeds", "--json")
    assert [(row["repeat"], row["source_ids"]) for row in rows] == [(0, ["m0"]), (1, ["m0"])]


def test_a_sweep_and_an_eval_only_run_outlive_the_run_that_ingested(run):
    first = run("bm25", sweep_k=[1], k=2, keep=True)
    run("bm25", eval_only=first.id)
    delete_job(JobContext(), load_settings(), first.id)
    assert [len(memories(each.id, "--json")) for each in list_runs(database())] == [8, 8]
    for table in ("listing", "conversation"):
        assert not database().rows(f"SELECT 1 FROM {table} WHERE run_id = ?", [first.id])


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "value", "kept"), [("MOST_TOKENS", 10, 1), ("MOST_BYTES_IN_A_RUN", 1, 0)])
def test_past_a_limit_the_counts_stay_whole_and_the_cut_is_told(run, monkeypatch, limit, value, kept):
    monkeypatch.setattr(listings, limit, value)
    stored = run("Repeats")
    assert card_of(stored).systems[0].stored.duplicate == 16
    told = f"Only {kept} of the 4 turns were kept. Only {kept} of the 12 memories of Repeats were kept."
    assert told in memories("latest", "--flagged") and told in text_of(open_app("Memories"))


@pytest.mark.slow
def test_keys_are_masked_in_memories_and_in_the_conversation(run, monkeypatch):
    monkeypatch.setenv("ZEP_API_KEY", "<b>goats</b>")
    stored = run("EchoesItsKey:api_key=sk-own-12345")
    kept = repr(read_remembered(database(), stored.id, listings_by_case(database(), stored)["ada", 0]))
    assert "We keep two *** now. ***" in kept and "goats" not in kept and "sk-own" not in kept


def test_a_run_without_a_listing_says_what_is_needed(run):
    run("no-memory")
    assert "list_memories" in memories("latest", expect=2)
    assert "list_memories" in text_of(open_app("Memories"))
