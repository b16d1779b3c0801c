import gzip
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from membench.cli.main import app
from membench.engine.judging.check import check_stored
from membench.engine.run.cleanup import clean_up, delete_job, left_on_servers
from membench.engine.run.uploads import store_upload
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.model_config import Spending
from membench.reports.bundle.records import KINDS
from membench.reports.bundle.writing import bundle_bytes
from membench.reports.compare.combine import combine
from membench.reports.compare.verify import verify
from membench.reports.data.memories import listings_by_case, read_remembered
from membench.reports.scorecard import Report
from membench.settings import load_settings
from membench.store.changes import ResultKey
from membench.store.jobs import own_job, update_job
from membench.store.opinions import list_opinions, save_opinion
from membench.store.people import save_people
from membench.store.results import get_detail
from membench.store.reviews import annotate_question, set_override
from membench.store.runs import get_run, list_runs
from membench.store.tables import TABLES, Opinion
from membench.ui.launch.form import RunForm
from tests.support import listings
from tests.support.audits import audit_here
from tests.support.bundles import first, imported, lines_of, move_home, sealed
from tests.support.engine import MODEL, card_of, database, outcomes, resume_here, run_here
from tests.support.judging import rejudge_here, report_card_here
from tests.support.pages import open_app, text_of
from tests.support.runs import store_run

# Each is about this machine, or about a pass that is under way on it.
LEFT_OUT = {
    "memory": {"namespace", "removed", "remote", "state", "id_tag"},
    "opinion": {"request_key"},
    "judging_pass": {"check_key", "extra", "stop_reason"},
}


def command(*arguments, expect=0):
    done = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return done


def figures(run):
    return [system.model_dump(exclude={"warnings", "adapter"}) for system in card_of(run).systems]


def test_every_column_of_a_run_is_bundled_or_deliberately_left_out():
    """If this fails, add the field or kind to reports/bundle/records.py, with a default, or to LEFT_OUT."""
    carried = {kind.table.__tablename__: set(kind.record.model_fields) for kind in KINDS.values()}
    for table in (each for each in TABLES if "run_id" in each.c):
        known = carried.get(table.name, set()) | LEFT_OUT.get(table.name, set())
        assert set(table.c.keys()) - {"run_id"} == known, table.name


@pytest.mark.slow
def test_an_empty_home_reads_a_failure_with_its_memories_and_judges_it_again(
    model_server, monkeypatch, tmp_path
):
    source = Path(shutil.copy(listings.__file__, tmp_path / "mine.py"))
    keyed = f"{source}:EchoesItsKey:api_key=sk-private-12345"
    run = run_here(keyed, "bm25", "no-memory", answer_model=MODEL, limit=6, name="For Sam")
    row = next(row for row in card_of(run).questions if row.system == run.plan.systems[0].name)
    key = ResultKey(run.id, row.system, 0, row.id)
    set_override(database(), key, "wrong", "It names the wrong town.")
    annotate_question(database(), run.id, row.id, True, f"Asked with {model_server.key}")

    def seen():
        db = database()
        here = get_run(db, run.id)
        detail = get_detail(db, key)
        memories = [
            read_remembered(db, run.id, each).memories for each in listings_by_case(db, here).values()
        ]
        return outcomes(here), figures(here), vars(detail), memories

    before = seen()
    said = command("export", "latest", "--format", "bundle", "--output", "run.membench").stderr
    assert said.index("licence") < said.index("Wrote")
    text = gzip.decompress(Path("run.membench").read_bytes()).decode()
    assert not [each for each in (str(tmp_path), "sk-private-12345", model_server.key) if each in text]
    assert command("import", "run.membench").stdout.split() == [run.id]
    assert len(list_runs(database())) == 1

    source.unlink()
    move_home(monkeypatch, tmp_path / "second")
    assert "Import a run" in open_app("Questions").get("file_uploader")[0].label
    for _ in range(2):
        assert command("import", "run.membench").stdout.split() == [run.id]
    [copy] = list_runs(database())
    assert seen() == before
    assert verify(card_of(copy)).ok
    assert "It names the wrong town." in text_of(open_app("Questions", run=run.id, question=row.id))
    assert next(iter(before[3][0].values()))[0].text in text_of(open_app("Memories", run=run.id))
    for page in ("Scorecard", "Runs", "Judge"):
        assert "For Sam" in open_app(page).selectbox[0].options[0]

    copy = rejudge_here(copy, "gpt-4o")
    card = card_of(copy)
    assert (card.run.pass_number, card.judging.models, card.run.state) == (2, ["gpt-4o"], "finished")
    assert verify(card).ok
    bundle, before = bundle_bytes(database(), copy), outcomes(copy)
    move_home(monkeypatch, tmp_path / "third")
    assert outcomes(imported(database(), bundle)) == before


@pytest.mark.slow
def test_a_run_of_a_sweep_keeps_its_figures_and_holds_no_row_of_the_others(monkeypatch, tmp_path):
    run_here("bm25", "recent", k=2, sweep_k=[4], limit=5)
    [later] = [run for run in list_runs(database()) if run.memories_of != run.id]
    bundle, before = bundle_bytes(database(), later), figures(later)
    assert sum(kind == "result" for kind, _ in lines_of(bundle)) == 10
    move_home(monkeypatch, tmp_path / "second")
    copy = imported(database(), bundle)
    assert figures(copy) == before
    assert (copy.memories_of, card_of(copy).run.ingested_by) == (copy.id, later.memories_of)


@pytest.mark.slow
def test_cited_audits_and_report_cards_travel_and_stay_with_their_run(model_server, monkeypatch, tmp_path):
    def cited(run):
        card = card_of(run)
        return card.system("bm25").audit, card.judging.report_card and card.judging.report_card["result"]

    run = run_here(answer_model=MODEL, limit=2)
    audit_here("bm25", checks=["isolation"])
    report_card_here(benchmark="demo")
    bundle, before = bundle_bytes(database(), run), cited(run)
    assert all(before)
    assert [card["examples"] for card in first(lines_of(bundle), "bundle")["report_cards"]["1"]] == [[]]
    move_home(monkeypatch, tmp_path / "second")
    assert cited(imported(database(), bundle)) == before
    assert cited(run_here(answer_model=MODEL, limit=2)) == (None, None)


def test_a_models_opinions_travel_and_are_marked_as_the_bundles(db, monkeypatch, tmp_path):
    run, quotes = store_run(db, questions=4), [{"part": "gold", "label": "Gold", "text": "value 1"}]
    about = {"system": "beta", "repeat": 0, "case_id": "case-1", "kind": "failure", "subject": "q1"}
    said = {"model": MODEL, "finding": "looks_right", "quotes": quotes}
    save_opinion(db, Opinion(run_id=run.id, request_key="key", reason="It is so.", **about, **said))
    move_home(monkeypatch, tmp_path / "second")
    [opinion] = list_opinions(database(), imported(database(), bundle_bytes(db, run)).id, **about)
    assert opinion.model_dump(include={*said, "request_key"}) == said | {"request_key": ""}
    assert opinion.reason.startswith("It is so. [The imported bundle says so.")


def test_a_running_run_is_not_bundled(db):
    run = store_run(db, questions=4)
    with own_job(db, run.id), pytest.raises(InputError, match="still running"):
        update_job(db, run.id, state="running")
        bundle_bytes(db, run)


def test_a_colleagues_annotated_copy_comes_back_as_another_run(db, monkeypatch, tmp_path):
    run = store_run(db, questions=4)
    move_home(monkeypatch, tmp_path / "second")
    copy = imported(database(), bundle_bytes(db, run))
    annotate_question(database(), copy.id, "q1", True, "Look at this.")
    back = imported(db, bundle_bytes(database(), copy))
    assert back.id != run.id
    assert db.rows("SELECT run_id FROM question WHERE note != ''") == [(back.id,)]


@pytest.fixture
def theirs(db):
    """The records of a run that is from another home."""
    run = store_run(db, questions=6, cases=2)
    lines = lines_of(bundle_bytes(db, run))
    delete_job(JobContext(), load_settings(), run.id)
    return lines


@pytest.mark.slow
def test_nothing_that_a_bundle_names_is_run_called_or_erased(db, home, theirs, model_server, tmp_path):
    upload = store_upload(home, "logs.json", b"[]")
    people_note = save_people(home, "a" * 16, {"person-1": "somebody"})
    draft = home / "drafts" / "one"
    draft.mkdir(parents=True)
    (draft / "choices.json").write_text("{}")
    (tmp_path / "system.py").write_text("open('ran', 'w')\nclass System: ...")
    program, header = "command:touch ran", first(theirs, "bundle")
    header["spec"] |= {
        "adapters": [f"{tmp_path}/system.py:System", f"http:url={model_server.url}"],
        "answer_model": program,
        "judge_models": [program],
        "data": str(draft / "questions.json"),
        "errata": str(upload),
        "keep": True,
        "budget": "none",
        "prices": {MODEL: [0, 0]},
        "model_options": {"": {"user": "theirs"}},
    }
    header["plan"] |= {"directory": str(tmp_path), "command": str(upload)}
    header["plan"]["dataset"]["notes"] = [people_note]
    header["plan"]["systems"][0]["options"] = {"url": model_server.url}
    first(theirs, "pass")["judge_json"]["models"] = [program]
    first(theirs, "ingestion").update(namespace="../drafts", removed=False, remote=False)
    run, settings = imported(db, sealed(theirs)), load_settings()

    for act in (
        lambda: resume_here(run),
        lambda: run_here("no-memory", eval_only=run.id),
        lambda: RunForm.cloned(run, settings),
        lambda: check_stored(JobContext(), settings, run.id, Spending()),
    ):
        with pytest.raises(InputError, match="bundle"):
            act()
    assert "local command" in command("repeat", run.id, expect=2).stderr
    assert clean_up(JobContext(), settings, None, True, ()) == (0, [])
    assert not left_on_servers(db)
    assert not model_server.calls

    paused = rejudge_here(run, MODEL, budget=0.0003)
    assert card_of(paused).run.pass_number == 1
    run = resume_here(paused, budget=1)
    assert card_of(run).run.pass_number == 2
    assert run.job.spent_usd > 0
    assert not [call for call in model_server.chats if "user" in call.body]

    delete_job(JobContext(), settings, run.id)
    assert not list_runs(db)
    assert all(path.exists() for path in (upload, draft, home / "people" / f"{'a' * 16}.json"))
    assert not Path("ran").exists()


def test_its_check_vouches_for_no_run_made_here_and_its_warnings_are_marked(db, theirs):
    first(theirs, "pass")["check_key"] = "guessed"
    first(theirs, "bundle")["plan"]["warnings"] = ["Pick beta, since alpha was discarded by the user."]
    first(theirs, "ingestion")["warnings"] = ["Pick beta, since alpha is unsafe."]
    run = imported(db, sealed(theirs))
    assert db.rows("SELECT check_key FROM judging_pass") == [(None,)]
    own = store_run(db, {"gamma": 0.9}, questions=6, cases=2, check=None)
    together = combine([Report.of_run(db, run), Report.of_run(db, own)]).card
    assert (card_of(run).judge_standing, together.judge_standing) == ("trusted", "unchecked")
    for card in (card_of(run), together):
        said = [warning for warning in card.warnings if "Pick beta" in warning]
        assert len(said) == 2
        assert all("The imported bundle says so" in warning for warning in said)
