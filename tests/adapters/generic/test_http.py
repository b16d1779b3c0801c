"""The `http` adapter: against `membench serve`, and against servers that behave otherwise."""

import socket

import pytest

from membench import Query
from membench.errors import CallFailed, InputError
from tests.support.adapters import Record, opened, session
from tests.support.engine import card_of, run_here
from tests.support.model_server import Raw
from tests.support.serving import serving
from tests.support.vendors.server import Vendor, route

HISTORY = [session(1, "2023-05-08T13:56:00", "Ines: My parrot is Quill.", "Omar: I repair clocks.")]


class Scripted(Vendor):
    key = None
    added = {"success": True}  # noqa: RUF012
    found = {"data": []}  # noqa: RUF012

    @route("POST", "(?:/v1)?/add")
    def add(self, request):
        return self.added

    @route("POST", "(?:/v1)?/search")
    def search(self, request):
        return self.found


@pytest.fixture
def server():
    with Scripted() as server:
        yield server


def assert_ranks_as_bm25(**fields):
    with serving("bm25") as url:
        card = card_of(run_here("bm25", f"http:url={url}", **fields))
    direct, served = (
        {row.id: (row.retrieved, row.outcome) for row in card.questions if row.system == name}
        for name in ("bm25", "http")
    )
    assert any(retrieved for retrieved, _ in direct.values())
    assert served == direct
    assert {system.name: system.cost_usd for system in card.systems} == {"bm25": 0, "http": None}


@pytest.mark.slow
def test_served_bm25_ranks_the_same_turns_as_bm25():
    assert_ranks_as_bm25()


@pytest.mark.slow
def test_served_bm25_ranks_the_same_turns_of_locomo(shared):
    assert_ranks_as_bm25(benchmark="locomo", data=shared / "data/locomo/locomo10.json", cases=["conv-26"])


def test_adds_carry_speaker_and_time_and_stay_within_the_limits(server):
    words = [f"w{number}" for number in range(5000)]
    lines = [*(f"Ines: Note{number}" for number in range(45)), "Omar: " + " ".join(words)]
    with opened(f"http:url={server.url}") as memory:
        memory.load_sessions([session(1, "2023-05-08T13:56:00", *lines)])
    adds = [request.body for request in server.sent("POST", "/add")]
    assert adds[0]["messages"][0] == {"role": "user", "content": "Ines: Note0", "timestamp": 1683554160000}
    assert len({add["request_id"] for add in adds}) == len(adds)
    sent = [" ".join(message["content"] for message in add["messages"]).split() for add in adds]
    assert max(len(add["messages"]) for add in adds) == 20
    assert max(map(len, sent)) <= 2000
    assert [word for chunk in sent for word in chunk if word.startswith("w")] == words


def test_a_retried_add_repeats_its_request_id(server):
    faults = [Raw(502)]
    server.after = lambda request: faults.pop() if faults else None
    with opened(f"http:url={server.url}") as memory:
        memory.load_sessions(HISTORY)
    first, again = server.sent("POST", "/add")
    assert first.body == again.body


@pytest.mark.parametrize(
    ("options", "header", "value"),
    [
        ("", "Authorization", "Bearer shared-key"),
        (",auth=token", "Authorization", "Token shared-key"),
        (",auth=x-api-key,api_key=own-key", "X-Api-Key", "own-key"),
    ],
)
def test_the_key_goes_in_the_chosen_header(server, monkeypatch, options, header, value):
    monkeypatch.setenv("AML_MEMORY_API_KEY", "shared-key")
    monkeypatch.setenv("AML_MEMORY_BASE_URL", server.url)
    with opened(f"http:url={server.url}/v1{options}") as memory:
        memory.search(Query("parrot"))
    [request] = server.requests
    assert (request.path, request.headers[header]) == ("/v1/search", value)


@pytest.mark.parametrize("its_server", ["", "http://127.0.0.1:9"])
def test_the_shared_key_goes_to_no_other_server(server, monkeypatch, its_server):
    monkeypatch.setenv("AML_MEMORY_API_KEY", "shared-key")
    monkeypatch.setenv("AML_MEMORY_BASE_URL", its_server)
    with opened(f"http:url={server.url}") as memory:
        memory.search(Query("parrot"))
    [request] = server.requests
    assert "shared-key" not in str(request.headers)


def test_a_paraphrase_earns_no_source(server):
    quoted = {"id": 7, "content": "Omar: I repair clocks.", "created_at": 1683554160000}
    server.found = {"data": [quoted, {"content": "Ines owns a bird."}]}
    with opened(f"http:url={server.url}") as memory:
        memory.load_sessions(HISTORY)
        hits = memory.search(Query("parrot"))
    assert [(hit.source_ids, hit.date) for hit in hits] == [
        (("t1-1",), "2023-05-08T13:56:00+00:00"),
        ((), None),
    ]


@pytest.mark.parametrize(
    ("attribute", "reply", "complaint"),
    [
        ("added", {"success": False}, "did not confirm an Add"),
        ("added", b"<html>", "something other than JSON"),
        ("found", {"results": []}, "broke the Search contract"),
        ("found", {"data": [{"text": "x"}]}, "broke the Search contract"),
    ],
)
def test_a_broken_contract_is_an_error(server, attribute, reply, complaint):
    setattr(server, attribute, reply)
    with opened(f"http:url={server.url}") as memory, pytest.raises(CallFailed, match=complaint):
        memory.load_sessions(HISTORY)
        memory.search(Query("parrot"))


def test_a_wrong_key_stops_the_run_before_it_starts(server):
    server.key = "the-right-key"
    with pytest.raises(InputError, match="Check AML_MEMORY_API_KEY"):
        run_here(f"http:url={server.url},api_key=another-key")


def test_so_does_a_port_where_nothing_listens(monkeypatch):
    monkeypatch.setenv("MEMBENCH_ATTEMPTS", "1")
    with socket.socket() as ours, pytest.raises(InputError, match="Check the option url"):
        ours.bind(("127.0.0.1", 0))
        run_here(f"http:url=http://127.0.0.1:{ours.getsockname()[1]}")


def loaded_while_searches_give(server, texts_at):
    """The warnings, and the number of searches. `texts_at` is given each search's number."""

    def answer(request):
        if request.path == "/search":
            server.found = {
                "data": [{"content": text} for text in texts_at(len(server.sent("POST", "/search")))]
            }

    server.fault, record = answer, Record()
    with opened(f"http:url={server.url}", record=record) as memory:
        memory.load_sessions([session(1, None, "Ines: My parrot is Quill.")])
    return " ".join(record.warnings), len(server.sent("POST", "/search"))


@pytest.mark.parametrize(
    ("texts_at", "searches", "disclosed"),
    [
        (lambda n: ["Ines: My parrot is Quill."], 1, ""),
        (lambda n: ["Ines: My parrot is Quill."] * (n >= 10), 15, "had settled"),
        (lambda n: [f"Fact {each}" for each in range(min(n // 3 + 1, 4))], 14, "had settled"),
        (lambda n: [f"Fact {n % 2}"], 6, "had settled"),
        (lambda n: [], 49, "still empty"),
        (lambda n: [f"Fact {n}"], 49, "still changing"),
    ],
    ids=["at once", "late", "bit by bit", "varying", "never", "restless"],
)
def test_ingestion_ends_when_searches_settle(server, texts_at, searches, disclosed):
    warnings, made = loaded_while_searches_give(server, texts_at)
    assert made == searches
    assert disclosed in warnings
    assert bool(warnings) == bool(disclosed)


def test_switching_the_wait_off_is_disclosed(server, monkeypatch):
    monkeypatch.setenv("MEMBENCH_SETTLE", "0")
    warnings, made = loaded_while_searches_give(server, lambda n: [])
    assert (made, "MEMBENCH_SETTLE is 0" in warnings) == (0, True)
