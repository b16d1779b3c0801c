import gzip
import re

import pytest
from typer.testing import CliRunner

from membench.cli.main import app
from membench.errors import InputError
from membench.reports.bundle.example import EXAMPLE, FIRST_QUESTION, import_example
from membench.reports.compare.leaderboard import leaderboard
from membench.reports.listing import list_summaries
from membench.reports.render.brief import brief_of
from membench.reports.render.exports import FORMATS
from membench.reports.scorecard import Report
from membench.store.runs import get_run, list_runs
from tests.support.engine import database
from tests.support.pages import click, open_app, text_of
from tests.support.runs import store_run


def command(*arguments, expect=0):
    done = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return done


@pytest.fixture
def example():
    return get_run(database(), import_example(database()).run_id)


def test_it_is_small_and_names_no_server_or_folder():
    assert EXAMPLE.stat().st_size < 500_000
    assert not re.search(rb'https?:|127\.0|localhost|"/\w+/', gzip.decompress(EXAMPLE.read_bytes()))


def test_it_is_judged_and_claims_no_time_or_price(example):
    card = Report.of_run(database(), example).card
    assert [system.name for system in card.systems] == ["mem0", "hybrid", "bm25", "full-context"]
    for system in card.systems:
        assert system.counts.correct + system.counts.wrong == 32
        assert not system.latency
        assert all(
            used.unpriced_calls == used.estimated_calls == used.calls for used in system.usage.values()
        )


def test_its_first_question_has_right_and_wrong_answers(example):
    rows = Report.of_run(database(), example).results()
    assert {row["outcome"] for row in rows if row["id"] == FIRST_QUESTION} == {"correct", "wrong"}


def test_latest_never_means_it(example):
    with pytest.raises(InputError, match=example.id):
        get_run(database(), "latest")
    own = store_run(database(), questions=4, cases=2)
    with database().write() as session:
        session.get_one(type(example), example.id).created_at = 4e9
    assert get_run(database(), "latest").id == own.id
    assert [run.id for run in list_runs(database())] == [own.id, example.id]


@pytest.mark.slow
def test_the_terminal_offers_it_and_says_how_to_read_a_failure():
    assert "membench import --example" in command("runs").output
    assert not list_runs(database())
    done = command("import", "--example")
    (run,) = list_runs(database())
    assert done.stdout == f"{run.id}\n" == command("import", "--example").stdout
    assert f"membench questions {run.id} --id '{FIRST_QUESTION}'" in " ".join(done.stderr.split())
    assert "The hospital pharmacy" in command("questions", run.id, "--id", FIRST_QUESTION).stdout
    assert "not both" in command("import", EXAMPLE, "--example", expect=2).output


@pytest.mark.slow
def test_one_click_on_an_empty_page_opens_a_judged_failure():
    app = open_app("Scorecard")
    assert not list_runs(database())
    page = text_of(click(app, "Open a recorded example"))
    assert "Where does Tomas work now?" in page
    assert "The hospital pharmacy" in page


def test_it_is_marked_and_picks_nothing(example):
    report = Report.of_run(database(), example)
    assert [each["coverage"] for each in list_summaries(database())] == ["recording"]
    for card in (report.card, leaderboard([report]).card):
        brief = brief_of(card)
        assert (card.coverage, card.headline.winner, brief.decision.pick) == ("recording", None, None)
        assert "ranks nothing" in brief.headline
        assert "model-written replies" in card.headline.sentence
        assert brief.step.kind == "real_data"


@pytest.mark.slow
def test_every_export_is_marked_and_its_scorecard_verifies(example, tmp_path):
    for kind in FORMATS:
        (folder := tmp_path / kind).mkdir()
        whose = ["--system", "bm25"] * (kind == "hypotheses")
        command("export", example.id, "--format", kind, "--output", folder / "out", *whose)
        assert any("which ranks nothing" in file.read_text(encoding="utf-8") for file in folder.iterdir()), (
            kind
        )
    command("verify", tmp_path / "json" / "out")


@pytest.mark.slow
def test_its_next_step_does_not_lead_to_a_refused_clone(example):
    links = open_app("Scorecard", run=example.id).get("page_link")
    assert [each.proto.query_string for each in links if each.proto.label == "Open Launch"] == [""]


def test_it_is_listed_with_the_time_of_its_recording(example):
    assert (
        list_summaries(database())[0]["created_at"] == Report.of_run(database(), example).card.run.created_at
    )
