import hashlib
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import typer
from typer.testing import CliRunner

from membench.benchmarks import locomo
from membench.benchmarks.downloading.downloads import download_path, fetch, is_downloaded
from membench.benchmarks.protocol import Download
from membench.benchmarks.registry import benchmark_names, get_benchmark
from membench.cli import data
from membench.errors import Cancelled, InputError
from tests.support.samples import locomo_record, opened, write_json

CONTENT = random.Random(0).randbytes(300_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        if self.path != "/file":
            self.send_response(302 if self.path == "/moved" else 404)
            self.send_header("Location", "/file")
            self.end_headers()
            return
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1]) if site.ranges else 0
        if site.if_range and self.headers.get("If-Range", site.tag) != site.tag:
            start = 0
        site.starts.append(start)
        body = site.content[start:]
        self.send_response(416 if not body else 206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", site.tag)
        self.end_headers()
        self.wfile.write(body[: site.cut_after])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.tag, server.cut_after = CONTENT, '"1"', None
        server.ranges, server.if_range, server.starts = True, True, []
        server.root = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *given: None  # Clients hang up on purpose.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def pinned(site):
    return Download(f"{site.root}/moved", "set/file.bin", hashlib.sha256(CONTENT).hexdigest(), len(CONTENT))


def interrupt(download, home):
    def stop(task, done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        fetch(download, home, stop)
    assert not is_downloaded([download], home)


def test_a_file_is_downloaded_once_with_progress(site, pinned, home):
    reports = []
    with ThreadPoolExecutor(3) as pool:
        paths = set(pool.map(lambda _: fetch(pinned, home, lambda *report: reports.append(report)), range(3)))
    assert [path.read_bytes() for path in paths] == [CONTENT]
    assert site.starts == [0]
    assert ("Downloading file.bin", len(CONTENT), len(CONTENT)) in reports


@pytest.mark.parametrize("has_hash", [True, False])
def test_a_broken_connection_is_resumed(site, pinned, home, has_hash):
    site.cut_after = 120_000
    assert fetch(pinned if has_hash else replace(pinned, sha256=None), home).read_bytes() == CONTENT
    assert site.starts == [0, 120_000, 240_000]


@pytest.mark.parametrize("ranges", [True, False])
def test_an_interrupted_download_goes_on_next_time(site, pinned, home, ranges):
    site.ranges = ranges
    interrupt(pinned, home)
    assert fetch(pinned, home).read_bytes() == CONTENT
    assert (site.starts[-1] > 0) == ranges


@pytest.mark.parametrize("if_range", [True, False])
def test_halves_of_two_versions_are_never_joined(site, pinned, home, if_range):
    unpinned = replace(pinned, sha256=None)
    interrupt(unpinned, home)
    site.content, site.tag, site.if_range = CONTENT[::-1], '"2"', if_range
    assert fetch(unpinned, home).read_bytes() == CONTENT[::-1]


@pytest.mark.parametrize("part", [b"damaged", CONTENT, CONTENT + b"more"], ids=["bad", "whole", "long"])
def test_whatever_part_was_left_behind(pinned, home, part):
    target = download_path(pinned, home)
    target.parent.mkdir(parents=True)
    target.with_name("file.bin.part").write_bytes(part)
    assert fetch(pinned, home).read_bytes() == CONTENT


def test_other_content_is_refused_and_not_kept(site, pinned, home):
    site.content = b"<html>Sign in to this network</html>"
    with pytest.raises(InputError, match="does not have the pinned SHA-256"):
        fetch(pinned, home)
    assert not is_downloaded([pinned], home)


def test_a_file_changed_afterwards_is_refused_and_left(pinned, home):
    path = fetch(pinned, home)
    path.write_bytes(b"edited")
    with pytest.raises(InputError, match="is not the pinned file"):
        fetch(pinned, home)
    assert path.read_bytes() == b"edited"


def test_a_failure_says_where_to_get_the_file_and_where_to_put_it(site, pinned, home):
    with pytest.raises(InputError, match="HTTP 404"):
        fetch(replace(pinned, url=f"{site.root}/gone"), home)
    site.shutdown()
    site.server_close()
    with pytest.raises(InputError) as refusal:
        fetch(pinned, home)
    assert pinned.url in str(refusal.value) and str(download_path(pinned, home)) in str(refusal.value)


def test_the_fetch_command_shows_the_licence_and_a_run_then_finds_the_file(site, monkeypatch, home):
    site.content = write_json("locomo.json", [locomo_record()]).read_bytes()
    download = Download(f"{site.root}/file", "locomo/locomo10.json", hashlib.sha256(site.content).hexdigest())
    monkeypatch.setattr(locomo, "DOWNLOAD", download)
    app = typer.Typer()
    app.command()(data.fetch)
    output = CliRunner().invoke(app, ["locomo"], catch_exceptions=False).output
    assert "NC 4.0" in output and os.fspath(download_path(download, home)) in output
    assert opened("locomo").identity.pinned and site.starts == [0]


@pytest.mark.parametrize("name", benchmark_names())
def test_every_hash_belongs_to_a_fixed_revision(name):
    benchmark = get_benchmark(name)
    assert benchmark.licence
    for variant in benchmark.variants or [None]:
        for download in benchmark.downloads(variant):
            assert benchmark.citation and download.url.startswith("https://")
            assert download.sha256 is None or (len(download.sha256) == 64 and "/main/" not in download.url)
