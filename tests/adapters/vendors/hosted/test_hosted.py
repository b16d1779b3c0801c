"""What holds for every memory service: each real SDK against its stand-in."""

from dataclasses import replace

import pytest

from membench import Query
from membench.engine.case.reader_context import hits_to_ask_for
from membench.errors import CallFailed, InputError, Outage
from membench.models.gateway import Gateway
from membench.settings import load_settings
from membench.spec import RunSpec
from tests.support.adapters import Record, opened, session, system_of
from tests.support.conformance import assert_conforms
from tests.support.model_server import Raw
from tests.support.vendors import STAND_INS

pytestmark = pytest.mark.slow
HISTORY = [
    session(1, "2023-05-08T13:56:00", "Ines: My parrot is called Quill.", "Omar: I repair clocks."),
    session(2, "2023-06-01", "Omar: We sailed to Tiree."),
]
INGEST_PATHS = ("/passages/batch", "/items", "/add/", "/document", "/memories")
every = pytest.mark.parametrize("name", STAND_INS)
asynchronous = pytest.mark.parametrize("name", [name for name in STAND_INS if name != "letta"])


def check(spec):
    settings = load_settings()
    with Gateway(settings) as gateway:
        system_of(spec).check(settings, gateway.client(spec))


def texts(hits):
    return [hit.text for hit in hits]


def once(condition, reply):
    replies = [reply]
    return lambda request: replies.pop() if replies and condition(request) else None


def is_ingest(request):
    return request.method == "POST" and request.path.endswith(INGEST_PATHS)


@every
def test_conforms_while_throttled(name, server):
    server.throttle_every = 7
    assert all("waited up to" in each or "summary" in each for each in assert_conforms(name))
    assert server.names() == set()
    assert {refusal.status for refusal in server.refusals} <= {404}


@every
def test_a_lagging_index_is_waited_for_with_the_historys_own_words(name, server):
    server.index_lag, record = 20, Record()
    with opened(name, record=record) as memory:
        memory.load_sessions(HISTORY)
        asked = {each.body.get("query") or each.query.get("query") for each in server.requests} - {None}
        assert texts(memory.search(Query("Tiree", 1))) == ["Omar: We sailed to Tiree."]
    assert asked == {"My parrot is called Quill.", "We sailed to Tiree."}
    assert "until search results had settled" in record.warnings[-1]


@every
def test_only_a_system_that_reranks_late_waits_for_an_index_that_is_ready(name, server):
    server.index_lag, record = 0, Record()
    with opened(name, record=record) as memory:
        memory.load_sessions(HISTORY)
    assert any("waited" in each for each in record.warnings) == (name == "mem0-platform")


@every
def test_hits_carry_their_date_and_source(name):
    with opened(name) as memory:
        memory.load_sessions([*HISTORY, session(3, None, "Ines: I keep bees.")])
        dated, undated = (
            memory.search(Query("Omar repair clocks", 2))[1],
            memory.search(Query("keep bees", 1))[0],
        )
    assert (dated.text, dated.date[:10]) == ("Omar: We sailed to Tiree.", "2023-06-01")
    assert list(dated.source_ids) in (["t2-0"], ["s2"])
    assert (undated.text, undated.date) == ("Ines: I keep bees.", None)


@every
def test_long_histories_are_split_and_listed_whole(name, server):
    lines = [f"Ines: Note{number}." for number in range(360)]
    long_turn = [f"word{number}" for number in range(7000)]
    with opened(name) as memory:
        memory.load_sessions([session(1, "2023-05-08", *lines, "Omar: " + " ".join(long_turn))])
        stored = " ".join(texts(memory.list_memories())).split()
    assert [word for word in stored if not word.endswith(":")] == [line[6:] for line in lines] + long_turn
    assert {refusal.status for refusal in server.refusals} <= {404}


@every
def test_an_empty_memory_has_no_hits(name):
    with opened(name) as memory:
        memory.load_sessions([session(1, None, "Ines:  ")])
        assert memory.search(Query("anything")) == memory.list_memories() == []


@every
def test_a_lost_reply_never_stores_a_turn_twice(name, server):
    server.after = once(is_ingest, Raw(502))
    with opened(name) as memory:
        if name in ("zep", "hindsight"):  # They take an idempotency key.
            memory.load_sessions(HISTORY)
            assert len(memory.list_memories()) == 3
        else:
            with pytest.raises(CallFailed):
                memory.load_sessions(HISTORY)
            assert len(list(filter(is_ingest, server.requests))) == 1


@asynchronous
def test_failed_extraction_is_an_error(name, server):
    with opened(name) as memory:
        server.jobs_fail = True
        with pytest.raises(CallFailed, match="failed"):
            memory.load_sessions(HISTORY)
        server.jobs_fail = False
    assert server.names() == set()


@asynchronous
def test_endless_indexing_is_an_error(name, server, monkeypatch):
    monkeypatch.setenv("MEMBENCH_INGEST_TIMEOUT", "0.05")
    server.polls_needed = 10**9
    error = Outage if name == "zep" else CallFailed  # Its batch can be waited for again.
    with opened(name, keep=True) as memory, pytest.raises(error, match="MEMBENCH_INGEST_TIMEOUT"):
        memory.load_sessions(HISTORY)


@pytest.mark.parametrize(
    ("name", "spec"), [*zip(STAND_INS, STAND_INS, strict=True), ("zep", "zep:graph=standalone")]
)
def test_whatever_call_a_crash_follows_everything_is_found_and_deleted(spec, name, server, monkeypatch):
    monkeypatch.setenv("MEMBENCH_SETTLE", "0")  # Its searches create nothing.
    server.polls_needed = 1
    stranger = "membench-0123456789abcdef-copy"
    server.plant(stranger)
    writes = []

    def crash_after(count, record, saved):
        def watch(request):
            if request.method != "GET":
                writes.append(request)
            if len(writes) >= count and not saved:
                saved.append(replace(record))
                return Raw(400)
            return None

        return watch

    for count in range(1, 20):
        writes.clear()
        record, saved = Record("membench-0123456789abcdef"), []
        server.after = crash_after(count, record, saved)
        try:
            with opened(spec, record=record, keep=True) as memory:
                memory.load_sessions(HISTORY[:1])
        except CallFailed:
            assert saved
        server.after = lambda request: None
        with opened(spec, record=saved[0] if saved else record, reopened=True) as memory:
            memory.delete()  # And again on leaving.
        assert server.names() == {stranger}
        if not saved:
            break
    assert 1 < count < 19


@every
def test_delete_needs_only_the_namespace(name, server):
    record = Record()
    with opened(name, record=record, keep=True) as memory:
        memory.load_sessions(HISTORY)
    assert server.names() == {record.namespace}
    with opened(name, record=Record(record.namespace), reopened=True):
        pass
    assert server.names() == set()


@every
@pytest.mark.parametrize("namespace", ["", "membench-", "production"])
def test_no_request_goes_out_for_a_name_that_membench_did_not_make(name, server, namespace):
    memory = system_of(name).create()
    with opened(name) as proper:
        context = replace(proper._context, namespace=namespace, reopened=True)
        server.requests.clear()
        with pytest.raises(InputError, match="not a membench namespace"):
            memory.open(context)
        memory.delete()
        assert server.requests == []


@every
def test_another_server_is_not_taken_for_an_empty_one(name, server):
    record = Record(state={"host": "the-first-server.invalid"})
    with (
        pytest.raises(CallFailed, match="nothing was deleted") as caught,
        opened(name, record=record, reopened=True),
    ):
        pass
    assert f"{server.variable}_BASE_URL" in str(caught.value.__context__)
    assert server.requests == []


@every
def test_check_is_free_and_names_a_rejected_key(name, server, monkeypatch):
    check(name)
    assert {request.method for request in server.requests} == {"GET"}
    monkeypatch.setenv(f"{server.variable}_API_KEY", "wrong-key-0123456789")
    with pytest.raises(InputError, match=f"rejected {server.variable}_API_KEY"):
        check(name)


@every
def test_check_tells_spent_credits_from_a_rejected_key(name, server):
    server.fault = lambda request: Raw(403, {"message": "Out of credits", "detail": "Out of credits"})
    with pytest.raises(InputError, match=f"^The quota at {name} is spent"):
        check(name)


@every
def test_as_many_hits_as_fill_the_default_context_are_returned(name, server):
    server.polls_needed, server.index_lag = 1, 0
    wanted = hits_to_ask_for(RunSpec(benchmark="demo", adapters=[name]), system_of(name).traits, 10, 2000)
    with opened(name) as memory:
        memory.load_sessions([session(1, "2023-05-08", *(f"Ines: Note {n}." for n in range(210)))])
        assert len(set(texts(memory.search(Query("Note", wanted))))) == wanted >= 100


@every
def test_a_missing_key_is_named(name, server, monkeypatch):
    monkeypatch.delenv(f"{server.variable}_API_KEY")
    lacking = system_of(name).lacks(load_settings())
    assert (lacking is None) == (name in ("letta", "hindsight"))  # Self-hosted, they need none.
    with monkeypatch.context() as hosted:
        hosted.delenv(f"{server.variable}_BASE_URL")
        assert f"{server.variable}_API_KEY" in system_of(name).lacks(load_settings())


@pytest.mark.parametrize("name", ["letta", "hindsight"])
def test_a_self_hosted_server_needs_no_key(name, server, monkeypatch):
    monkeypatch.delenv(f"{server.variable}_API_KEY")
    server.key = None
    with opened(name) as memory:
        memory.load_sessions(HISTORY)
        assert texts(memory.search(Query("parrot", 1))) == ["Ines: My parrot is called Quill."]


@pytest.mark.parametrize(("name", "limit"), [("mem0-platform", 1000), ("supermemory", 100)])
def test_a_k_beyond_the_vendors_limit_is_disclosed(name, limit):
    record = Record()
    with opened(name, record=record) as memory:
        memory.load_sessions(HISTORY)
        assert len(memory.search(Query("parrot", limit + 1))) == 3
    assert f"at most {limit} hits" in record.warnings[-1]
    assert system_of(name).traits.most_hits == limit
