import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from membench.adapters.vendors.mem0 import sdk
from membench.cli.main import app
from membench.errors import CallFailed, InputError, KeyRejected, MembenchError
from membench.records import Query
from membench.settings import load_settings
from tests.conftest import ROOT
from tests.support.adapters import Record, opened, session, system_of
from tests.support.conformance import assert_conforms
from tests.support.engine import card_of, run_here
from tests.support.extraction import extracting_reply, mem0_section
from tests.support.local_models import needs_embedding_model
from tests.support.model_server import ModelServer, Raw

pytestmark = pytest.mark.slow
MODEL = "gpt-4o-mini"
HISTORY = [
    session(1, "2023-05-08T13:56:00", "Ada: I adopted a beagle yesterday.", "Ben: My kayak is red."),
    session(2, "2023-06-01T09:00:00", "Ada: I moved to Lisbon."),
]


def embeddings(server):
    return [call for call in server.calls if call.path.endswith("/embeddings")]


def test_conforms(server):
    assert_conforms("mem0", model=MODEL)


@needs_embedding_model
def test_conforms_with_no_key_or_model():
    assert_conforms("mem0:infer=false")
    assert system_of("mem0:infer=false").traits.labels[:2] == ("no extraction", "local embeddings")


def test_the_extraction_prompt_is_dated_and_names_the_speakers(server):
    with opened("mem0", model=MODEL) as mem0:
        mem0.load_sessions([*HISTORY, session(3, None, "Ben: I play the oboe.")])
        memories = mem0.list_memories()
    dates = [mem0_section(call, "Observation Date") for call in server.chats]
    assert dates == ["2023-05-08", "2023-06-01", "unknown"]
    assert mem0_section(server.chats[0], "Current Date") == datetime.now(UTC).date().isoformat()
    assert mem0_section(server.chats[1], "New Messages") == "user: Ada: I moved to Lisbon."
    assert [(hit.source_ids, hit.date) for hit in memories] == [
        *[(("t1-0", "t1-1"), "2023-05-08T13:56:00")] * 2,
        (("t2-0",), "2023-06-01T09:00:00"),
        (("t3-0",), None),
    ]


def test_every_call_is_metered_and_estimated_even_with_an_openrouter_key(server, monkeypatch):
    record = Record()
    with ModelServer() as openrouter:
        monkeypatch.setenv("OPENROUTER_API_KEY", openrouter.key)
        monkeypatch.setenv("OPENROUTER_API_BASE", openrouter.url)
        with opened("mem0:model=gpt-4o", record=record, model=MODEL) as mem0:
            mem0.load_sessions(HISTORY)
    assert not openrouter.calls
    assert sum(usage.calls for usage in record.usage) == len(server.calls)
    assert {call.model for call in server.calls} == {"gpt-4o", "text-embedding-3-small"}
    chat, _ = system_of("mem0").estimate(HISTORY, MODEL)
    assert chat.calls == len(server.chats)
    assert chat.input_tokens == pytest.approx(sum(len(call.prompt) / 4 for call in server.chats), rel=0.15)


def test_a_long_turn_is_split_to_fit_the_embedder(server):
    words = [f"word{number}" for number in range(400)]
    with opened("mem0:batch_tokens=200", model=MODEL) as mem0:
        mem0.load_sessions([session(1, None, f"Ada: {' '.join(words)}")])
        stored = " ".join(hit.text for hit in mem0.list_memories())
    assert set(words) <= set(stored.split())
    assert max(len(text) for call in embeddings(server) for text in call.body["input"]) <= 800


@pytest.mark.parametrize(
    "bad",
    [
        '{"memory": [{"text": "Ada mov',
        "",
        "```python\ntypes = {'id': 0",
        "Sorry.",
        '{"facts": ["a"]}',
        '{"memory": ["a"]}',
        "[]",
    ],
)
def test_an_unreadable_extraction_is_reported(server, bad):
    server.reply = lambda call: bad if len(server.chats) == 2 else extracting_reply(call)
    record = Record()
    with opened("mem0", record=record, model=MODEL) as mem0:
        mem0.load_sessions(HISTORY)
        assert len(mem0.list_memories()) == 2
    assert any("could not read 1 of 2 extraction replies" in warning for warning in record.warnings)


def test_storing_nothing_is_an_error_unless_the_model_chose_to(server):
    record = Record()
    with opened("mem0", record=record, model=MODEL) as mem0:
        server.reply = lambda call: '```json\n{"memory": []}\n```'
        mem0.load_sessions(HISTORY)
        assert "found nothing to remember" in record.warnings[-1]
        server.reply = lambda call: "Sorry."
        with pytest.raises(CallFailed, match=r"Nothing was stored.*2 of 2"):
            mem0.load_sessions(HISTORY)


@pytest.mark.parametrize("nothing", ["{}", '{"memory": null}'])
def test_an_empty_reply_is_no_loss(server, nothing):
    server.reply = lambda call: nothing if len(server.chats) == 2 else extracting_reply(call)
    record = Record()
    with opened("mem0", record=record, model=MODEL) as mem0:
        mem0.load_sessions(HISTORY)
    assert not any("could not read" in warning for warning in record.warnings)


def test_a_refused_insert_and_a_failed_keyword_search_are_reported(server, monkeypatch):
    record = Record()
    with opened("mem0", record=record, model=MODEL) as mem0:
        client = mem0._memory.vector_store.client
        upsert, query_points = client.upsert, client.query_points

        def refusing(method, word):
            def call(**arguments):
                if word in str(arguments):
                    raise OSError("The disk is full.")
                return method(**arguments)

            return call

        monkeypatch.setattr(client, "upsert", refusing(upsert, "kayak"))
        mem0.load_sessions(HISTORY)
        assert len(mem0.list_memories()) == 2
        mem0.search(Query("Is it?"))  # Stop words alone are no failure.
        assert record.warnings[-1] == "Mem0 dropped 1 memories that its vector store refused."
        monkeypatch.setattr(client, "query_points", refusing(query_points, "bm25"))
        assert mem0.search(Query("Ada moved to Lisbon"))
    assert "keyword search failed" in record.warnings[-1]


@pytest.mark.parametrize("installed", [True, False])
def test_a_missing_spacy_is_a_label(monkeypatch, installed):
    monkeypatch.setattr(sdk, "find_spec", lambda name: installed)
    assert ("no spaCy" in system_of("mem0").traits.labels) != installed


def test_a_run_keeps_its_listing_and_names_what_it_lacks(server):
    run = run_here(f"mem0:model={MODEL}", max_cases=1, limit=1)
    shown = CliRunner().invoke(app, ["memories", run.id, "--json"])
    assert shown.exit_code == 0, shown.output
    memories = [row["text"] for row in json.loads(shown.stdout)]
    assert mem0_section(server.chats[0], "New Messages").splitlines()[0].partition(": ")[2] in memories
    assert ("no spaCy" in card_of(run).systems[0].labels) != sdk.has_spacy()


def test_a_memory_that_cannot_be_embedded_is_reported(server):
    server.fault = lambda call: Raw(400) if "Ben: My kayak is red." in call.body.get("input", []) else None
    record = Record()
    with opened("mem0", record=record, model=MODEL) as mem0:
        mem0.load_sessions(HISTORY)
    assert "Mem0 dropped 1 texts that could not be embedded." in record.warnings


def test_a_rejected_key_halts_and_a_refused_call_fails(server):
    with opened("mem0", model=MODEL) as mem0:
        server.fault = lambda call: (
            Raw(400, {"error": {"message": "Too long"}}) if "messages" in call.body else None
        )
        with pytest.raises(CallFailed, match="Too long"):
            mem0.load_sessions(HISTORY)
        server.key = "another"
        with pytest.raises(KeyRejected):
            mem0.load_sessions(HISTORY)


def test_the_embedding_size_is_discovered(server):
    def three_numbers(call):
        data = [{"index": at, "embedding": [1, len(text), 0]} for at, text in enumerate(call.body["input"])]
        return Raw(body={"data": data})

    server.fault = three_numbers
    with opened("mem0:infer=false,embeddings=endpoint") as mem0:
        mem0.load_sessions(HISTORY)
        assert sorted(hit.source_ids for hit in mem0.search(Query("pets"))) == [
            ("t1-0",),
            ("t1-1",),
            ("t2-0",),
        ]
    assert not any("dimensions" in call.body for call in server.calls)


@needs_embedding_model
def test_a_chat_only_server_works_with_local_embeddings(server):
    server.fault = lambda call: Raw(404) if "input" in call.body else None
    with pytest.raises(MembenchError, match="embeddings=local"), opened("mem0", model=MODEL):
        pass
    with opened("mem0:embeddings=local", model=MODEL) as mem0:
        mem0.load_sessions(HISTORY)
        assert "beagle" in mem0.search(Query("Who has a dog?", k=1))[0].text


@needs_embedding_model
def test_keyword_search_works_without_a_download():
    with opened("mem0:infer=false") as mem0:
        mem0.load_sessions(HISTORY)
        [match] = mem0._memory.vector_store.keyword_search("the kayaks")
    assert match.payload["data"] == "Ben: My kayak is red."


def test_it_says_what_it_lacks(monkeypatch):
    assert "Set OPENAI_API_KEY" in system_of("mem0").lacks(load_settings())
    assert "infer=false" in system_of("mem0").lacks(load_settings())
    assert system_of("mem0:infer=false").lacks(load_settings()) is None
    assert system_of("mem0:infer=false").estimate(HISTORY, None) == []
    with pytest.raises(InputError, match=r"needs a chat model.*infer=false"), opened("mem0"):
        pass
    with pytest.raises(InputError, match="batch_turns"):
        system_of("mem0:batch_turns=0")


def test_cases_run_side_by_side_and_an_instance_may_change_threads(server):
    def remembered(name):
        with opened("mem0", model=MODEL) as mem0, ThreadPoolExecutor(1) as other:
            other.submit(mem0.load_sessions, [session(1, None, f"{name}: I have a cat.")]).result()
            return [hit.text for hit in mem0.search(Query("a cat"))]

    names = ["Ada", "Ben", "Cy"]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(remembered, names)) == [[f"{name}: I have a cat."] for name in names]


def test_importing_sends_no_telemetry_and_leaves_the_users_folder_alone(tmp_path, home):
    code = (
        "import sys, pathlib; from membench.adapters.vendors.mem0.sdk import import_mem0;"
        "print(int(import_mem0(pathlib.Path(sys.argv[1])).memory.telemetry.MEM0_TELEMETRY))"
    )
    user = tmp_path / "user"
    user.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MEM0_")}
    environment |= {"HOME": str(user), "USERPROFILE": str(user), "PYTHONPATH": str(ROOT)}
    assert json.loads(subprocess.check_output([sys.executable, "-c", code, home], env=environment)) == 0
    assert not (user / ".mem0").exists()
    assert (home / "mem0").is_dir()
