"""`hf:` sources through the real `datasets` library, against a loopback stand-in for the hub."""

import hashlib
import io
import json
import os
import pickle
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow
import pytest
from pyarrow import parquet

from membench.benchmarks.custom import template
from membench.errors import InputError
from tests.conftest import ROOT
from tests.support.samples import (
    beam_chat,
    beam_probes,
    cases_of,
    locomo_record,
    opened,
    write_beam_case,
    write_json,
)

pytestmark = pytest.mark.slow
COMMIT = "a" * 40
SOURCES = {
    "hf:test/chats": "custom",
    "hf:test/locomo:train": "locomo",
    f"hf:test/beam@{COMMIT}": "beam",
    "hf:test/locomo": "locomo",
    "hf:test/absent": "custom",
}
# The library reads HF_ENDPOINT when it is imported, so it gets a process of its own.
READ_SOURCES = """
import json, pickle, sys
from membench.errors import InputError
from tests.support.samples import cases_of, opened

def read(source, benchmark):
    try:
        return cases_of(opened(benchmark, source))
    except InputError as error:
        return str(error)

found = {source: read(source, benchmark) for source, benchmark in json.loads(sys.argv[1]).items()}
import datasets
datasets.config.HF_HUB_OFFLINE = True
found["offline"] = [read(source, "custom") for source in ("hf:test/chats", "hf:test/chats@other")]
sys.stdout.buffer.write(pickle.dumps(found))
"""


def beam_parquet():
    chat = [[message for turn in batch["turns"] for message in turn] for batch in beam_chat()]
    row = {"conversation_id": "1", "chat": chat, "probing_questions": repr(beam_probes())}
    saved = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist([row]), saved)
    return saved.getvalue()


def repositories():
    locomo = json.dumps(locomo_record()).encode()
    return {
        "chats": {"chats.jsonl": template("jsonl")},
        "locomo": {"train.jsonl": locomo, "validation.jsonl": locomo},
        "beam": {"data/100K-00000-of-00001.parquet": beam_parquet()},
    }


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path).partition("/test/")[2]
        name, action, _, inside = [*path.split("/", 3), "", "", ""][:4]
        files = self.server.repositories.get(name)
        if files is None:
            self.reply(404, {}, "RepoNotFound")
        elif action == "resolve":
            self.reply(200, files[inside]) if inside in files else self.reply(404, {}, "EntryNotFound")
        elif action in {"tree", "paths-info"}:
            entries = [{"type": "file", "path": p, "size": len(c), "oid": COMMIT} for p, c in files.items()]
            entries += [{"type": "directory", "path": "data", "oid": COMMIT}] * (name == "beam")
            shown = [entry for entry in entries if entry["path"].startswith(f"{inside}/".lstrip("/"))]
            self.reply(200, shown) if shown else self.reply(404, {}, "EntryNotFound")
        else:
            self.reply(
                200, {"id": f"test/{name}", "sha": COMMIT, "siblings": [{"rfilename": p} for p in files]}
            )

    do_HEAD = do_POST = do_GET

    def reply(self, status, content, error=""):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", error)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.repositories = repositories()
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(folder / "hf"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "MEMBENCH_HOME": str(folder / "home"),
        }
        command = [sys.executable, "-c", READ_SOURCES, json.dumps(SOURCES)]
        done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, check=False)
        hub.shutdown()
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def test_rows_from_the_hub_read_as_the_files_do(read, tmp_path):
    (tmp_path / "chats.jsonl").write_bytes(template("jsonl"))
    assert read["hf:test/chats"] == cases_of(opened("custom", "chats.jsonl"))
    assert read["hf:test/locomo:train"] == cases_of(opened("locomo", write_json("l.json", [locomo_record()])))
    assert read[f"hf:test/beam@{COMMIT}"] == cases_of(opened("beam", write_beam_case("1")))


def test_a_missing_data_set_or_split_is_named(read):
    assert "Cannot load hf:test/absent" in read["hf:test/absent"]
    assert "has the splits train, validation" in read["hf:test/locomo"]


def test_offline_a_revision_is_never_replaced_by_another_that_is_cached(read):
    cached, other = read["offline"]
    assert cached == read["hf:test/chats"]
    assert "Cannot load hf:test/chats@other" in other


@pytest.mark.parametrize("source", ["hf:", "hf:name", "hf:../etc", "hf:a/b/c"])
def test_a_malformed_name_is_refused_before_any_request(source):
    with pytest.raises(InputError, match="Write hf:owner/name"):
        opened("custom", source)
