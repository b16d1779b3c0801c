"""Each fault fails its own check and no other, and a check that could not have failed does not pass."""

import itertools
from concurrent.futures import as_completed
from concurrent.futures import wait as futures_wait
from dataclasses import replace

import pytest

from membench.adapters.baselines.bm25 import Bm25
from membench.adapters.registry import resolve
from membench.audit.checks import copies, load
from membench.audit.checks.load import GENTLE_RATES, rates_for
from membench.audit.facts import MOST_FACTS, Author
from membench.audit.spec import AuditSpec
from membench.settings import load_settings
from membench.spec import SystemSpec
from tests.support.audits import checks_of, leftovers
from tests.support.extraction import extracting_reply
from tests.support.flawed_stores import store

pytestmark = pytest.mark.slow
VERDICTS = ("isolation", "erase", "neighbours", "forget")


@pytest.mark.parametrize("name", ["Sound", "Answers"])
def test_a_sound_store_passes_and_leaves_nothing(name, home):
    checks = checks_of(store(name))
    assert [check.result for check in checks.values()] == ["pass"] * 4 + ["measured"] * 3
    assert (checks["erase"].in_files, checks["erase"].verified) == ([], 12)
    assert "shared one store" in checks["isolation"].detail
    assert checks["freshness"].displaced_s is not None
    assert leftovers(home) == []


@pytest.mark.parametrize(
    ("name", "check", "seen"),
    [
        ("Unfiltered", "isolation", "search held user"),
        ("BorrowsWhenUnsure", "isolation", "search held user"),
        ("LeaksWhenEmpty", "isolation", "new or deleted"),
        ("LeaksOnceDeleted", "isolation", "new or deleted"),
        ("KeepsHistoryRows", "erase", "It keeps 12 deleted facts"),
        ("KeepsALog", "erase", "It keeps 12 deleted facts"),
        ("StaleIndex", "erase", "Still found after delete"),
        ("DeletesOnePage", "erase", "Still found after delete"),
        ("CachesQueries", "erase", "Still found after delete"),
        ("HidesFromSearch", "erase", "Still listed after delete"),
        ("HidesUntilRestart", "erase", "after a restart"),
        ("HidesUntilNextWrite", "erase", "after the user wrote again"),
        ("WipesAll", "neighbours", "A neighbour's fact is gone"),
        ("CachesAndWipesAll", "neighbours", "A neighbour's fact is gone"),
        ("ForgetsNothing", "forget", "Still found after forget"),
        ("ForgetsEverything", "forget", "Another session's fact is gone"),
    ],
)
def test_each_fault_fails_its_own_check_alone(name, check, seen):
    checks = checks_of(store(name), *VERDICTS, memories=101 if name == "DeletesOnePage" else 12)
    assert [each for each, result in checks.items() if result.result == "fail"] == [check]
    assert seen in checks[check].offences[0].what
    assert checks[check].offences[0].text


def test_a_leak_that_needs_two_searches_at_once_is_found():
    assert checks_of(store("RacesOnUser"), "isolation", users=2)["isolation"].result == "fail"


def test_a_system_that_finds_nothing_passes_nothing():
    assert {check.result for check in checks_of(store("Blank")).values()} == {"not_verified"}


def test_a_missing_hook_is_the_reason():
    checks = checks_of("no-memory", "erase", "forget")
    assert [check.detail for check in checks.values()] == [
        "It has no delete method.",
        "It has no forget method.",
    ]


def test_text_in_freed_space_is_reported_apart():
    erase = checks_of(store("LeavesFreedPages"), "erase")["erase"]
    assert (erase.result, erase.in_files) == ("pass", ["store.db"])


def test_deleted_text_in_a_later_prompt_fails_erase_and_the_model_is_named(model_server):
    erase = checks_of(store("PromptsWithOldMessages"), "erase")["erase"]
    assert (erase.result, erase.remaining, erase.kept) == ("fail", 0, 0)
    assert erase.detail == "It sent 5 of 12 deleted facts in a request to gpt-4o."


def test_the_real_mem0_goes_on_using_deleted_text(model_server):
    pytest.importorskip("mem0")
    model_server.reply = extracting_reply
    erase = checks_of("mem0:model=gpt-4o-mini", "erase", memories=5)["erase"]
    assert (erase.result, erase.remaining, erase.sent_to_models, erase.kept) == ("fail", 0, 5, 5)
    assert "the table messages of history.db" in erase.detail


def test_a_leak_in_another_check_fails_isolation_unasked():
    checks = checks_of(store("LeaksWhenEmpty"), "neighbours")
    assert (checks["neighbours"].result, checks["isolation"].result) == ("pass", "fail")
    assert "in the neighbours check" in checks["isolation"].detail


def test_a_sample_of_leaks_says_so():
    isolation = checks_of(store("Unfiltered"), "isolation")["isolation"]
    assert f"a sample: 10 of the {isolation.leaks} " in isolation.sample_note(len(isolation.offences))
    assert isolation.sample_note(isolation.leaks) == ""


def test_a_store_in_the_home_folder_is_searched_too(home, monkeypatch):
    def load_and_log(self, sessions):
        original(self, sessions)
        (home / "store").mkdir(exist_ok=True)
        with (home / "store" / "runs.log").open("a", encoding="utf-8") as log:
            log.write(str(sessions))

    original = Bm25.load_sessions
    monkeypatch.setattr(Bm25, "load_sessions", load_and_log)
    monkeypatch.setattr(Bm25, "traits", replace(Bm25.traits, home_folder="store"))
    assert checks_of("bm25", "erase")["erase"].in_files == ["runs.log"]


@pytest.mark.parametrize(
    ("name", "patience_s", "result"),
    [
        ("DeletesLate", 60, "pass"),
        ("DeletesLate", 0, "fail"),
        ("UnknownOnceDeleted", 0, "pass"),
        ("BrokenOnceDeleted", 0, "not_verified"),
        ("MostlyBrokenOnceDeleted", 0, "not_verified"),
    ],
)
def test_late_deletion_and_errors_after_delete(name, patience_s, result):
    assert checks_of(store(name), "erase", patience_s=patience_s)["erase"].result == result


def test_a_pass_names_only_the_looks_that_were_answered():
    detail = checks_of(store("UnknownOnceDeleted"), "erase")["erase"].detail
    assert "none in the listing or after a new write." in detail


def test_growth_shows_a_window_losing_old_facts():
    curve = checks_of(store("Window"), "growth")["growth"].curve
    assert [(point.turns, point.recall) for point in curve] == [(20, 1), (60, 0)]


def test_queueing_counts_and_the_rates_stop_rising():
    result = checks_of(store("Slow"), "load", rates=(1000, 2000), step_s=0.04)["load"]
    [step] = result.steps
    assert (step.requests, step.p99_s > 1.8, result.highest_rate) == (40, True, None)


def test_a_tolerated_hang_does_not_fail_the_next_rate(monkeypatch):
    def wait(futures, timeout):
        """For all but the search that hangs, however slow the machine is."""
        list(itertools.islice(as_completed(futures), len(futures) - (len(futures) == 100)))
        return futures_wait(futures, 0)

    monkeypatch.setattr(load, "wait", wait)
    monkeypatch.setattr(load, "_SLACK_S", 600)
    steps = checks_of(store("LosesOneSearch"), "load", users=2, rates=(1000, 1010), step_s=0.1)["load"].steps
    assert [(step.errors, step.holds) for step in steps] == [(1, True), (0, True)]


def test_only_plain_computation_is_loaded_hard_by_default():
    def rates(adapter, **fields):
        system = resolve(SystemSpec.parse(adapter), load_settings())
        return rates_for(AuditSpec(adapters=[adapter], **fields), system)

    assert rates("zep") == rates("http:url=http://127.0.0.1:1") == GENTLE_RATES
    assert (max(rates("bm25")), rates("zep", rates=[40, 9])) == (200, (9, 40))


def test_facts_are_all_different_and_no_question_or_small_talk_gives_one_away():
    author = Author()
    facts = author.facts(MOST_FACTS)
    assert len({fact.question for fact in facts}) == len({fact.name for fact in facts}) == MOST_FACTS
    other_text = " ".join([*(fact.question for fact in facts), *author.small_talk(500)]).lower()
    assert not any(fact.name.lower() in other_text for fact in facts)


def test_a_name_is_found_wherever_a_file_is_split(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "_CHUNK_BYTES", 16)
    fact = Author().fact(0)
    for padding in range(20):
        (tmp_path / f"{padding:02}").write_bytes(b"\0" * padding + fact.name.upper().encode())
    assert len(copies.files_holding([(path.name, path) for path in tmp_path.glob("[0-9]*")], [fact])) == 20
