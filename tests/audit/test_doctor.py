from pathlib import Path

import pytest
from typer.testing import CliRunner

from membench.audit.doctor import diagnose, diagnose_setup
from membench.cli.main import app
from membench.engine.run.cleanup import clean_up
from membench.engine.run.cleanup_ledger import ProbeLedger
from membench.settings import load_settings
from membench.spec import SystemSpec
from tests.support.cli import membench
from tests.support.engine import quiet_channel
from tests.support.flawed import flawed

NAMES = ["reachable", "planted fact", "dates", "speakers", "isolation", "k", "cleanup"]
SWITCHABLE = flawed("Switchable") + ":api_key=s3cret-value"


def checks_of(spec):
    return {check.name: check for check in diagnose(SystemSpec.parse(spec), load_settings(), patience_s=0)}


def statuses(checks):
    return [check.status for check in checks.values()]


def cleaned(*adapters):
    return clean_up(quiet_channel(), load_settings(), None, False, list(map(SystemSpec.parse, adapters)))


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
        ("Forgetful", "planted fact"),
        ("Dateless", "dates"),
        ("Speakerless", "speakers"),
        ("Leaky", "isolation"),
        ("Greedy", "k"),
        ("Hoarding", "cleanup"),
    ],
)
def test_each_fault_fails_its_own_check_alone(name, check):
    assert [one.name for one in checks_of(flawed(name)).values() if one.status == "failed"] == [check]


def test_a_delete_that_leaves_only_its_own_folder_passes_with_a_warning(home):
    checks = checks_of(flawed("KeepsItsFolder"))
    assert statuses(checks) == [*["passed"] * len(NAMES), "warning"]
    assert "erase check" in checks["warning"].detail
    assert files_in(home) == []


def test_a_failed_load_skips_the_rest_masks_the_key_and_cleans_up(home):
    Path("fail-load").touch()
    checks = checks_of(SWITCHABLE)
    assert statuses(checks) == ["failed", *["skipped"] * 6]
    assert checks["reachable"].detail == "RuntimeError: load broke with the key ***"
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
    membench("doctor", "--adapter", "crash.py:Crash", expect=-9)
    made = Path("made").absolute()
    assert made.exists()
    monkeypatch.chdir(home)
    assert cleaned() == (1, [])
    assert (made.exists(), files_in(home)) == (False, [])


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
        (["doctor", "--adapter", SWITCHABLE], 0, "api_key=***"),
        (["doctor", "--adapter", "bm25", "--adapter", flawed("Dateless")], 1, "14 March 2021"),
        (["doctor", "--adapter", "lwc:binary=no-such-program"], 1, "Cannot find the program"),
        (["doctor", "--adapter", "zap"], 2, "Did you mean zep?"),
        (["adapters"], 0, "statefulmemory"),
        (["adapters", "letta"], 0, "search | agent"),
        (["adapters", "leta"], 2, "Did you mean letta?"),
    ],
)
def test_the_commands(arguments, status, shown):
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, shown in result.output) == (status, True), result.output


def test_a_home_that_cannot_be_written_is_named(home):
    home.touch()
    for arguments, status in ((["doctor"], 1), (["doctor", "--adapter", "bm25"], 2)):
        result = CliRunner().invoke(app, arguments)
        assert (result.exit_code, home.name in result.output) == (status, True), result.output
