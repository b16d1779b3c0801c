"""The `http` adapter with the config in the docs, against a small REST service."""

import json
import re
from pathlib import Path

import pytest

from membench import Query
from membench.adapters.registry import require_no_local_code
from membench.errors import CallFailed, InputError
from membench.settings import load_settings
from membench.spec import RunSpec
from tests.support.adapters import opened, system_of
from tests.support.audits import audit_here, checks_of
from tests.support.conformance import assert_conforms
from tests.support.engine import card_of, run_here
from tests.support.mappings import HISTORY, NotesService, assert_forgets_and_deletes, example, written
from tests.support.model_server import Raw
from tests.support.vendors.server import ranked


@pytest.fixture
def service():
    with NotesService() as service:
        written(".env", f"NOTES_TOKEN={service.key}")
        yield service


def mapped(service, old="", new=""):
    text = example("service.toml")
    assert old in text
    return f"http:url={service.url},config={written('service.toml', text.replace(old, new))}"


@pytest.mark.slow
def test_conforms(service):
    assert assert_conforms(mapped(service)) == []
    assert service.users == {}


def test_forgets_and_deletes(service):
    assert_forgets_and_deletes(mapped(service))


@pytest.mark.slow
def test_an_audit_says_nothing_of_files_that_it_cannot_see(service):
    erase = checks_of(mapped(service), "erase", memories=1)["erase"]
    assert (erase.result, erase.in_files, "files" in erase.detail) == ("pass", None, False)


@pytest.mark.slow
def test_freshness_leaves_out_the_wait_for_results_to_settle(service, monkeypatch):
    def reworded(*arguments):
        return [{"text": note["text"].upper()} for note in ranked(*arguments)]

    monkeypatch.setattr("tests.support.mappings.ranked", reworded)
    waited, timed = (
        audit_here(mapped(service), checks=[name]).systems[0] for name in ("growth", "freshness")
    )
    assert "until search results had settled" in waited.warnings[0]
    assert (timed.checks["freshness"].result, timed.warnings) == ("measured", [])


@pytest.mark.slow
def test_a_named_entry_runs_with_turn_level_recall_and_leaves_nothing(service, home):
    home.mkdir()
    written(home / "adapters.toml", f"notes = {json.dumps(mapped(service))}")
    Path("service.toml").rename(home / "service.toml")
    require_no_local_code(RunSpec(benchmark="demo", adapters=["notes"]))
    card = card_of(run_here("notes", limit=4))
    [system] = [system for system in card.systems if system.name == "notes"]
    assert (system.counts.error, service.users) == (0, {})
    assert system.metrics["recall_at_k"].value > 0
    assert service.key not in card.model_dump_json()


@pytest.mark.parametrize(
    "spec", ["http:url=http://127.0.0.1:1,config=a.toml", "mcp:config=a.toml", "langgraph:store=a.py:make"]
)
def test_a_dashboard_field_cannot_name_a_file(spec):
    with pytest.raises(InputError, match="command line only"):
        require_no_local_code(RunSpec(benchmark="demo", adapters=[spec]))


def test_a_question_arrives_as_it_was_asked(service):
    question = 'a&limit=1#"b" {k} 100% 茶'
    with opened(mapped(service)) as memory:
        memory.search(Query(question, 7))
    assert service.sent("GET", "/notes")[0].query == {"q": question, "limit": "7"}


def test_an_add_that_may_have_taken_effect_is_not_repeated(service):
    service.after = lambda request: Raw(500) if request.method == "POST" else None
    with opened(mapped(service)) as memory, pytest.raises(CallFailed, match="500"):
        memory.load_sessions(HISTORY)
    assert (len(service.sent("POST", "/notes")), service.users) == (1, {})


def test_rate_limits_are_waited_out(service):
    service.throttle_every = 2
    with opened(mapped(service)) as memory:
        memory.load_sessions(HISTORY)
        assert [hit.source_ids for hit in memory.search(Query("kayak", 1))] == [("t2-0",)]


def test_the_token_is_masked_in_errors_and_hits(service, caplog):
    with opened(mapped(service), keep=True) as memory:
        service.fault = lambda request: Raw(body={"notes": [{"text": f"Seen {service.key}"}]})
        assert memory.search(Query("a"))[0].text == "Seen ***"
        service.fault = lambda request: Raw(400, {"error": f"Not for {service.key}"})
        with pytest.raises(CallFailed, match=r"Not for \*\*\*"):
            memory.search(Query("a"))
    assert service.key not in caplog.text


@pytest.mark.slow
def test_a_missing_or_wrong_token_stops_the_run_before_it_starts(service):
    written(".env", "")
    assert "Set NOTES_TOKEN" in system_of(mapped(service)).lacks(load_settings())
    written(".env", "NOTES_TOKEN=wrong-0123456789")
    with pytest.raises(InputError, match="Check the headers"):
        run_here(mapped(service), limit=1)


def test_unmapped_hooks_are_absent(service):
    memory = system_of(mapped(service, "\nforget =", "\n# forget =")).create()
    assert (hasattr(memory, "forget"), hasattr(memory, "delete")) == (False, True)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"/users/{namespace}"', '"/users"', "delete has no {namespace}"),
        ("/{memory_id}", "", "forget must say what to remove"),
        ('memory_id = "id"', "", "needs results.memory_id"),
        ('"/users/{namespace}"', '"//elsewhere/{namespace}"', "must start with one /"),
        ("{NOTES_TOKEN}", "{OTHER_TOKEN}", "name it in inherit_env"),
        ('"{text}"', '"{query}"', "no placeholder {query} in add"),
        ('"GET"', '"FETCH"', "Bad search.method"),
    ],
)
def test_a_bad_config_is_named(service, old, new, complaint):
    with pytest.raises(InputError, match=rf"service\.toml.*{re.escape(complaint)}"):
        system_of(mapped(service, old, new))
