"""A crash or a hang costs the question that caused it, and leaves no process behind."""

import sys
from pathlib import Path

import pytest

from membench.engine.case.case_memory import MOST_DEATHS_IN_A_CASE, MOST_FATAL_CASES
from membench.errors import InputError
from tests.support.adapters import system_of
from tests.support.engine import card_of, resume_here, run_here
from tests.support.fragile import fragile, pids, users
from tests.support.processes import background, is_gone, wait_until

pytestmark = pytest.mark.slow


def errors_of(run):
    rows = card_of(run).questions
    assert {row.outcome for row in rows} <= {"correct", "error"}
    return {row.id: row.error for row in rows if row.outcome == "error"}


@pytest.mark.parametrize(("how", "named"), [("segfault", "SIGSEGV"), ("exit", "status 3")])
def test_a_crash_among_other_calls_costs_only_its_own_question(how, named):
    run = run_here(fragile(options=f"on=u2q0,how={how},together=4"), workers=4, **users(4))
    [(question, error)] = errors_of(run).items()
    assert (question, named in error, "u2q0" in error) == ("u2q0", True, True)
    assert card_of(run).system("fragile").process_deaths == 2
    assert all(map(is_gone, pids("load")))


@pytest.mark.parametrize(("name", "loads"), [("Fragile", 2), ("Reopenable", 1), ("Remote", 2)])
def test_a_lost_memory_is_reopened_if_it_can_be_and_nothing_is_left(name, loads):
    run = run_here(fragile(name, "on=u0q1"), workers=1, **users(1, 3))
    assert (list(errors_of(run)), len(pids("load"))) == (["u0q1"], loads)
    assert "crashed" in card_of(run).system("fragile").warnings[0]
    assert list(errors_of(resume_here(run))) == ["u0q1"]
    assert list(Path().glob("membench-*")) == []


def test_a_crash_while_loading_costs_its_case():
    errors = errors_of(run_here(fragile("Remote", "on=drink1"), workers=3, **users(3, 2)))
    assert sorted(errors) == ["u1q0", "u1q1"]
    assert "SIGSEGV during load_sessions" in errors["u1q0"]
    assert list(Path().glob("membench-*")) == []


def test_a_native_hang_times_out_and_its_programs_end(monkeypatch):
    monkeypatch.setenv("MEMBENCH_SEARCH_TIMEOUT", "2")
    errors = errors_of(run_here(fragile(options="on=u0q0,how=hang"), workers=1, **users(2)))
    assert (list(errors), "timed out after 2 s" in errors["u0q0"]) == (["u0q0"], True)
    wait_until(lambda: all(map(is_gone, [*pids("fail"), int(Path("child").read_text(encoding="utf-8"))])))


def test_a_case_that_keeps_dying_is_given_up_alone():
    errors = errors_of(run_here(fragile(options="on=u0q"), workers=1, **users(2, 5)))
    assert (len(errors), len(pids("fail"))) == (5, MOST_DEATHS_IN_A_CASE)
    assert "given up after 3" in errors["u0q4"]


def test_a_system_that_keeps_dying_is_given_up():
    errors = errors_of(run_here(fragile(options="on=Drink"), workers=1, **users(8)))
    assert (len(errors), len(pids("fail"))) == (8, MOST_FATAL_CASES)
    assert "given up" in errors["u7q0"]


def test_a_file_that_hangs_at_import_is_named(monkeypatch):
    monkeypatch.setenv("MEMBENCH_START_TIMEOUT", "0.5")
    Path("slow.py").write_text("import ctypes; ctypes.PyDLL(None).sleep(120)", encoding="utf-8")
    with pytest.raises(InputError, match=r"slow\.py:Mine.*timed out.*MEMBENCH_START_TIMEOUT"):
        system_of("slow.py:Mine")


def test_a_hung_process_does_not_outlive_a_killed_engine():
    program = (
        "import sys; from membench.adapters.registry import *; from membench.settings import load_settings;"
        "from membench.spec import SystemSpec;"
        "system = resolve(SystemSpec.parse(sys.argv[1]), load_settings());"
        "one = system.host.instance(); one.call('create', (), None, '', 120);"
        "one.call('load_sessions', [[{'turns': [{'text': 'x'}]}]], None, '', 120)"
    )
    with background(program, fragile(options="on=x,how=hang"), command=[sys.executable, "-c"]) as engine:
        [hung] = wait_until(lambda: pids("fail"))
        engine.kill()
        wait_until(lambda: is_gone(hung) and is_gone(int(Path("child").read_text(encoding="utf-8"))), 60)
