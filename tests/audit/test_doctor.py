import signal
from pathlib import Path

import pytest
from typer.testing import CliRunner

from membench.audit.doctor import diagnose, diagnose_setup
from membench.audit.jobs import start_doctor
from membench.audit.spec import ProbeSpec
from membench.cli.main import app
from membench.engine.run.cleanup import clean_up
from membench.engine.run.cleanup_ledger import ProbeLedger
from membench.errors import MembenchError
from membench.jobs.context import JobContext
from membench.settings import load_settings
from membench.spec import RunSpec, SystemSpec
from membench.store.jobs import list_jobs
from tests.support.audits import hanging
from tests.support.cheats import drinkers
from tests.support.engine import database
from tests.support.flawed import flawed
from tests.support.flawed_stores import store
from tests.support.pages import open_app, text_of

NAMES = ["reachable", "planted fact", "dates", "speakers", "isolation", "k", "cleanup"]
SWITCHABLE = flawed("Switchable") + ":api_key=s3cret-value"


def checks_of(spec, own=None):
    [checks] = diagnose(JobContext(), load_settings(), ProbeSpec(adapters=[spec]), own, patience_s=0).values()
    return {check.name: check for check in checks}


def statuses(checks):
    return [check.status for check in checks.values()]


def cleaned(*adapters):
    return clean_up(JobContext(), load_settings(), None, False, list(map(SystemSpec.parse, adapters)))


def files_in(home):
    return [path for folder in ("remote", "workspaces", "preflights") for path in home.glob(f"{folder}/*")]


@pytest.mark.parametrize("spec", ["bm25", flawed("Sound")], ids=["bm25", "remote"])
def test_a_sound_system_passes_and_leaves_nothing(spec, home):
    checks = checks_of(spec)
    assert (list(checks), set(statuses(checks))) == (NAMES, {"passed"})
    assert files_in(home) == []


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("Dateless", "dates"),
        ("Speakerless", "speakers"),
        ("Leaky", "isolation"),
        ("Greedy", "k"),
        ("Hoarding", "cleanup"),
    ],
)
def test_each_fault_fails_its_own_check_alone(name, check):
    assert [one.name for one in checks_of(flawed(name)).values() if one.status == "failed"] == [check]


def test_ignoring_the_parrot_is_not_verified_and_the_dashboard_shows_it():
    assert statuses(checks_of(store("KeepsOnlyDrinks"))) == ["passed", *["not verified"] * 6]
    [job] = list_jobs(database())
    assert "not verified isolation" in text_of(open_app("Setup", job=job.id))


def test_a_fact_that_is_listed_but_never_returned_fails():
    assert checks_of(store("Blank"))["planted fact"].status == "failed"


@pytest.mark.parametrize(
    ("name", "found", "isolation"),
    [
        ("KeepsOnlyDrinks", "passed", "passed"),
        ("KeepsOnlyDrinksForAll", "passed", "failed"),
        ("Blank", "failed", "not verified"),
    ],
)
def test_the_users_data_stands_in_for_the_parrot(name, found, isolation, tmp_path, home):
    checks = checks_of(store(name), RunSpec(adapters=["bm25"], **drinkers(tmp_path)))
    assert (checks["planted fact"].status, checks["isolation"].status) == (found, isolation)
    assert not any(home.glob("prepared/*"))


def test_a_delete_that_leaves_only_its_own_folder_passes_with_a_warning(home):
    checks = checks_of(flawed("KeepsItsFolder"))
    assert statuses(checks) == [*["passed"] * len(NAMES), "warning"]
    assert "erase check" in checks["warning"].detail
    assert files_in(home) == []


def test_a_failed_load_skips_the_rest_masks_the_key_and_cleans_up(home):
    Path("fail-load").touch()
    checks = checks_of(SWITCHABLE)
    assert statuses(checks) == ["failed", *["skipped"] * 6]
    assert checks["reachable"].detail.startswith("RuntimeError: load broke with the key *** (")
    assert files_in(home) == []


def test_cleanup_removes_what_could_not_be_deleted_once_it_has_the_key(home):
    Path("fail-delete").touch()
    assert "`membench cleanup` tries again" in checks_of(SWITCHABLE)["cleanup"].detail
    Path("fail-delete").unlink()
    assert not any(b"s3cret" in path.read_bytes() for path in home.glob("preflights/*"))
    removed, problems = cleaned()
    assert (removed, ["Give it again" in problem for problem in problems]) == (0, [True, True])
    assert cleaned(SWITCHABLE) == (2, [])
    assert files_in(home) == []


@pytest.mark.slow
def test_cleanup_removes_what_a_crashed_preflight_left_from_any_folder(home, monkeypatch):
    Path("crash.py").write_text(
        "import os, pathlib, time\n"
        "class Crash:\n"
        "    def open(self, context): self.file, self.save = context.state.get('file'), context.save_state\n"
        "    def load_sessions(self, sessions):\n"
        "        self.save({'file': 'made'}); pathlib.Path('made').touch(); os.kill(os.getppid(), 9)\n"
        "        time.sleep(120)\n"
        "    def search(self, query): ...\n"
        "    def delete(self): os.remove(self.file)\n",
        encoding="utf-8",
    )
    with pytest.raises(MembenchError, match="ended with status -9"):
        start_doctor(ProbeSpec(adapters=["crash.py:Crash"]), load_settings()).result()
    made = Path("made").absolute()
    assert made.exists()
    monkeypatch.chdir(home)
    assert cleaned() == (1, [])
    assert (made.exists(), files_in(home)) == (False, [])


def test_the_budget_stops_a_paying_system_and_is_no_finding(model_server, home):
    spec = ProbeSpec(adapters=[store("Pays"), "bm25"], budget=0)
    paying, free = diagnose(JobContext(), load_settings(), spec, patience_s=0).values()
    assert [{check.status for check in checks} for checks in (paying, free)] == [{"skipped"}, {"passed"}]
    [job] = list_jobs(database())
    assert (job.kind, job.state, "budget" in job.stop_reason) == ("doctor", "paused", True)
    assert (model_server.calls, files_in(home)) == ([], [])


def test_what_it_spends_is_recorded_under_the_default_cap(model_server):
    checks_of(store("Pays"))
    [job] = list_jobs(database())
    assert (job.state, job.cap_usd, job.spent_usd > 0, len(model_server.calls)) == ("finished", 10, True, 2)


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["cancel", "Ctrl-C"])
def test_a_stopped_check_removes_its_users_and_blames_nobody(stop, home):
    with hanging("doctor") as (command, _):
        if stop == "cancel":
            CliRunner().invoke(app, ["cancel", "latest"])
        else:
            command.send_signal(signal.SIGINT)
        out, errors = command.communicate(timeout=120)
    assert (command.returncode, b"failed" in out, b"is cancelled" in errors) == (1, False, True)
    assert (list(Path().glob("remote-*")), files_in(home)) == ([], [])


def test_cleanup_spares_a_preflight_that_is_working():
    ledger = ProbeLedger.begin(SystemSpec.parse("bm25"), load_settings(), remote=False)
    ledger.record("membench-0123", {"state": {}})
    assert cleaned() == (0, [])
    ledger.close()
    assert cleaned() == (1, [])


def test_the_setup_check_spends_nothing_and_names_a_wrong_key(model_server, monkeypatch):
    checks = {check.name: check for check in diagnose_setup(load_settings())}
    assert {checks[name].status for name in ("home", "database", "answer endpoint", "bm25")} == {"passed"}
    assert (checks["zep"].status, checks["zep"].detail) == ("skipped", "Set ZEP_API_KEY.")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-0123456789")
    [failed] = [check for check in diagnose_setup(load_settings()) if check.status == "failed"]
    assert (failed.name, "sk-wrong" in failed.detail, model_server.calls) == ("answer endpoint", False, [])


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        (["doctor"], 0, "can be written"),
        *(
            pytest.param(["doctor", "--adapter", *flags], status, shown, marks=pytest.mark.slow)
            for flags, status, shown in [
                ([SWITCHABLE], 0, "api_key=***"),
                (["bm25", "--adapter", flawed("Dateless")], 1, "14 March 2021"),
                (["lwc:binary=no-such-program"], 1, "Cannot find the program"),
                (["zap"], 2, "Did you mean zep?"),
                (["bm25", "--dry-run"], 0, "up to 7 messages"),
            ]
        ),
        (["adapters"], 0, "statefulmemory"),
        (["adapters", "letta"], 0, "search | agent"),
        (["adapters", "leta"], 2, "Did you mean letta?"),
    ],
)
def test_the_commands(arguments, status, shown):
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, shown in result.output) == (status, True), result.output


def test_a_broken_database_is_a_finding():
    path = load_settings().database
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"not a database" * 100)
    result = CliRunner().invoke(app, ["doctor"])
    assert (result.exit_code, "can be written" in result.output) == (1, True), result.output


@pytest.mark.slow
def test_a_home_that_cannot_be_written_is_named(home):
    home.touch()
    for arguments, status in ((["doctor"], 1), (["doctor", "--adapter", "bm25"], 2)):
        result = CliRunner().invoke(app, arguments)
        assert (result.exit_code, home.name in result.output) == (status, True), result.output
