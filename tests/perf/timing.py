"""Times whole processes, and serves a model from a process of its own."""

import json
import multiprocessing
import os
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.cli import COMMAND
from tests.support.model_server import ModelServer, is_judging


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:.2f} s, {self.cpu_s:.1f} s of CPU, {self.peak_mb:.0f} MB"


def timed(command, **environment):
    """Memory is the largest sum of the resident sets of the command and its worker, sampled at 10 Hz."""
    started, cpu_s, peak = time.perf_counter(), {}, 0
    process = psutil.Popen(list(map(str, command)), env=os.environ | environment, stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            cpu_s |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
        with suppress(psutil.TimeoutExpired):
            assert process.wait(0.1) == 0, command
            return Cost(time.perf_counter() - started, sum(cpu_s.values()), peak / 1e6)


def timed_run(*arguments, **environment):
    """`membench run` with `bm25` in an empty home. Returns its cost and its counts."""
    with tempfile.TemporaryDirectory() as home:
        scorecard = Path(home, "scorecard.json")
        command = [*COMMAND, "run", *arguments, "--adapter", "bm25", "--save-scorecard", scorecard, "-q"]
        cost = timed(command, MEMBENCH_HOME=home, **environment)
        counts = json.loads(scorecard.read_text(encoding="utf-8"))["systems"][0]["counts"]
    assert counts["correct"] + counts["wrong"] == counts["selected"], counts
    return cost, counts


@contextmanager
def served_model(latency_s, slots=None):
    """Yields the variables that point at it, and a function that takes the requests it has had."""
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=_serve, args=(theirs, latency_s, slots), daemon=True)
    server.start()

    def take_requests():
        ours.send("take")
        return ours.recv()

    try:
        yield {"OPENAI_BASE_URL": ours.recv(), "OPENAI_API_KEY": ModelServer.key}, take_requests
    finally:
        server.terminate()
        server.join()


def _serve(pipe, latency_s, slots):
    """With `slots`, further requests queue, as at a local server."""
    free = threading.Semaphore(slots or 10**6)

    def reply(call):
        with free:
            time.sleep(latency_s)
        return "YES" if is_judging(call) else "Last spring."

    with ModelServer(reply) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send([call.body for call in server.chats])
            server.calls.clear()
