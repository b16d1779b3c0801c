"""`membench serve`, over real connections."""

import json
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.adapters.generic.aml import AddRequest
from membench.errors import InputError
from membench.integrations.serve.api import BODY_LIMIT, VALUE_LIMIT
from membench.integrations.serve.server import serve_forever
from membench.integrations.serve.translation import sessions_of
from membench.settings import load_settings
from membench.spec import SystemSpec
from tests.support.cli import COMMAND
from tests.support.flawed import flawed
from tests.support.fragile import fragile
from tests.support.serving import serving

pytestmark = pytest.mark.slow
KEY = "aml-key-0123456789"
PARROT = "Ines: My parrot is Quill."
NOT_REOPENABLE = """
from membench import Hit
class Mine(list):
    def load_sessions(self, sessions): self += [turn for one in sessions for turn in one["turns"]]
    def search(self, query): return [Hit(f"{turn['speaker']}: {turn['text']}") for turn in self]
    def close(self): open("closed", "w").close()
"""


class Client(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, timeout=120, verify=False)  # Loading certificates is slow.

    def add(self, content=PARROT, request_id="r1", user="u1", **options):
        ids = {"request_id": request_id, "user_id": user, "session_id": "s1"}
        return self.post("/add", json=ids | {"messages": [{"role": "user", "content": content}]}, **options)

    def search(self, user="u1", top_k=100, **options):
        return self.post("/search", json={"query": "parrot", "user_id": user, "top_k": top_k}, **options)

    def found(self, user="u1", top_k=100):
        return [hit["content"] for hit in self.search(user, top_k).raise_for_status().json()["data"]]


@contextmanager
def connected(spec="bm25"):
    with serving(spec) as url, Client(url) as client:
        yield client


@pytest.fixture
def mine():
    Path("mine.py").write_text(NOT_REOPENABLE, encoding="utf-8")
    return "mine.py:Mine"


def test_a_crash_fails_one_request_and_every_memory_comes_back():
    with connected(fragile(options="on=boom")) as client:
        client.add()
        assert client.add("boom", user="u2").status_code == 500
        assert client.found() == ["My parrot is Quill."]


def test_the_replies_follow_the_contract():
    ids = {"request_id": "r", "user_id": "u1", "session_id": "s"}
    message = {"role": "user", "content": "My parrot is Quill.", "timestamp": 1683554160000}
    with connected() as client:
        assert client.post("/add", json=ids | {"messages": [message]}).json() == {"success": True, **ids}
        [hit] = client.search().json()["data"]
    assert set(hit) == {"id", "content", "score", "created_at"}
    assert hit["content"] == "[2023-05-08 13:56] user: My parrot is Quill."
    assert hit["created_at"] == "2023-05-08T13:56:00+00:00"


def test_the_key_guards_all_but_health(monkeypatch):
    monkeypatch.setenv("AML_MEMORY_API_KEY", KEY)
    good = [{"Authorization": f"Bearer {KEY}"}, {"Authorization": f"token {KEY}"}, {"X-Api-Key": KEY}]
    bad = [{}, {"Authorization": KEY}, {"Authorization": f"Basic {KEY}"}, {"X-Api-Key": KEY[:-1]}]
    with connected() as client:
        assert client.get("/health").status_code == 200
        for headers in [*bad, {"X-Api-Key": "clé".encode()}]:
            assert (
                client.add(headers=headers).status_code == client.search(headers=headers).status_code == 401
            )
        assert client.search(headers=good[0]).json() == {"data": []}
        for headers in good:
            assert (
                client.add(headers=headers).status_code == client.search(headers=headers).status_code == 200
            )


def test_with_no_key_web_pages_are_refused():
    with connected() as client:
        for headers in ({"Origin": "https://page.invalid"}, {"Host": "page.invalid"}):
            assert client.add(headers=headers).status_code == 403
        assert client.found() == []


def test_a_repeated_request_is_stored_once_and_a_changed_one_is_refused():
    with connected() as client, ThreadPoolExecutor(8) as pool:
        assert {reply.status_code for reply in pool.map(lambda _: client.add(), range(8))} == {200}
        assert client.add("Ines: Another parrot.").status_code == 409
        assert client.found() == [PARROT]


def test_users_stay_apart_even_with_more_than_stay_open():
    users = ["u1", "U1", "u1 ", "../u1", "ü'\"", *(f"user{number}" for number in range(65))]
    with connected() as client:
        for number, user in enumerate(users):
            client.add(f"Ines: parrot {number}", user=user).raise_for_status()
        assert [client.found(user) for user in users] == [[f"Ines: parrot {n}"] for n in range(len(users))]
        assert client.found("stranger") == []


@pytest.mark.parametrize("reopenable", [True, False])
def test_memories_and_request_ids_survive_a_restart(mine, reopenable, home):
    spec = "bm25" if reopenable else mine
    with connected(spec) as client:
        client.add()
    with connected(spec) as client:
        assert client.add().status_code == 200
        assert client.add("Ines: Another parrot.").status_code == 409
        client.add("Omar: I have no parrot at all, only clocks.", "r2")
        assert len(client.found()) == 2
        assert client.found(top_k=1) == [PARROT]
    assert len(list(home.glob("server/workspaces/*"))) == reopenable
    with connected(f"{spec}:label=other") as client:
        assert client.found() == []


def test_an_add_that_failed_halfway_can_be_retried_without_doubling(home):
    with connected(flawed("Switchable") + ":api_key=s3cret-value") as client:
        client.add()
        Path("fail-load").touch()
        failed = client.add("Omar: No parrot.", "r2")
        Path("fail-load").unlink()
        assert client.found() == [PARROT]
        client.add("Omar: No parrot.", "r2").raise_for_status()
        assert client.found() == [PARROT, "Omar: No parrot."]
    assert failed.status_code == 500 and " the key *** (flawed.py, line " in failed.json()["error"]["message"]
    assert len(list(home.glob("server/remote/*"))) == 1


def test_the_body_limit_is_exact_and_holds_for_a_stream():
    query = json.dumps({"query": "parrot", "user_id": "u1", "top_k": 1}).encode()
    with connected() as client:
        assert client.post("/search", content=query.ljust(BODY_LIMIT)).status_code == 200
        for content in (query.ljust(BODY_LIMIT + 1), iter([query.ljust(BODY_LIMIT), b" "])):
            refused = client.post("/search", content=content)
            assert (refused.status_code, str(BODY_LIMIT) in refused.text) == (413, True)


def test_a_flood_of_invalid_values_is_refused_before_each_gets_an_error():
    ids = {"request_id": "r", "user_id": "u1", "session_id": "s"}
    search = {"query": "x", "user_id": "u", "top_k": 1}
    with connected() as client:
        for flood in ([0] * 300_000, [{}] * 300_000, ['\\"'] * 500_000):
            refused = client.post("/add", json=ids | {"messages": flood})
            assert (refused.status_code, str(VALUE_LIMIT) in refused.text) == (413, True)
        for path, body in (
            ("/add", ids | {"messages": [0] * 9999}),
            ("/search", search | {"options": [0] * 9999}),
        ):
            refused = client.post(path, json=body)
            assert (refused.status_code, refused.text.count("Bad ")) == (422, 1)
        assert client.add('",[{\\' * VALUE_LIMIT).status_code == 200  # Inside a text, they are no values.


def test_an_aborted_body_logs_nothing(caplog):
    with connected() as client:
        with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
            head = (
                b"POST /add HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 99\r\nExpect: 100-continue\r\n\r\n"
            )
            connection.sendall(head)
            assert b"100" in connection.recv(99)  # The server has begun to read the body.
            connection.sendall(b"{")
        assert client.get("/health").status_code == 200
    assert [record for record in caplog.records if record.exc_info] == []


def test_a_bad_body_is_named():
    ids = {"request_id": "r", "user_id": "u", "session_id": "s"}
    cases = [
        ("/add", b"{", "JSON"),
        ("/add", b"\xff", "JSON"),
        ("/add", b"[]", "object"),
        ("/add", ids | {"messages": []}, "messages"),
        ("/add", ids | {"messages": [{"role": "user", "content": " "}]}, "content"),
        ("/add", ids | {"messages": [{"role": "user", "content": "x", "timestamp": 10**18}]}, "timestamp"),
        ("/search", {"query": "x", "top_k": 1}, "user_id"),
        ("/search", {"query": "x", "user_id": "u", "top_k": 0}, "top_k"),
    ]
    with connected() as client:
        for path, body, cause in cases:
            reply = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
            assert (reply.status_code, cause in reply.json()["error"]["message"]) == (422, True), reply.text


def test_a_system_that_answers_itself_gives_one_hit():
    with connected("refuse") as client:
        client.add()
        assert client.found() == ["Not mentioned in the conversation."]


@given(st.lists(st.tuples(st.text(), st.none() | st.integers(-(10**13), 10**14)), min_size=1, max_size=6))
def test_no_message_is_lost_or_changed_on_its_way_in(drawn):
    messages = [{"role": "user", "content": f"x{text}", "timestamp": at} for text, at in drawn]
    sessions = sessions_of(AddRequest(request_id="r", user_id="u", session_id="s", messages=messages), 0)
    turns = [turn for session in sessions for turn in session["turns"]]
    assert len({one["id"] for one in (*sessions, *turns)}) == len(sessions) + len(turns)
    for turn, message in zip(turns, messages, strict=True):
        assert message["content"] in (turn["text"], f"{turn['speaker']}: {turn['text']}")


def refusal(spec="bm25", host="127.0.0.1", port=0):
    with pytest.raises(InputError) as caught:
        serve_forever(SystemSpec.parse(spec), load_settings(), host, port, None, pytest.fail)
    return str(caught.value)


def test_what_cannot_work_is_refused_at_the_start(home, monkeypatch):
    assert "Set AML_MEMORY_API_KEY" in refusal(host="0.0.0.0")
    assert "cannot be served" in refusal("oracle")
    assert "Cannot find the program" in refusal("lwc:binary=no-such-program")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Try another --port" in refusal(port=taken.getsockname()[1])
    with serving():
        monkeypatch.setenv("MEMBENCH_HOME", str(home / "server"))
        assert "Another server is using" in refusal()


@contextmanager
def command(spec):
    arguments = [*COMMAND, "serve", "--adapter", spec, "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            with Client(re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]) as client:
                yield server, client
        finally:
            server.kill()


def test_the_command_loses_nothing_when_killed_and_closes_when_stopped(mine):
    with command(mine) as (_, client):
        client.add().raise_for_status()
    with command(mine) as (server, client):
        assert client.found() == [PARROT]
        if os.name != "nt":  # Where terminate is a kill.
            server.terminate()
            assert server.wait(120) == 0
            assert Path("closed").exists()
            assert "Traceback" not in server.stderr.read()
