"""Client CPU and throughput of the gateway beside a bare SDK loop: python -m tests.perf.bench_gateway"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import openai

from membench.models.cache import SqliteCache
from membench.models.gateway import Gateway
from membench.settings import load_settings
from membench.spec import RunSpec
from tests.support.model_server import ModelServer

MODEL = "gpt-4o-mini"
PROMPT = "word " * 800
CALLS = 1000


def serve(urls, latency_s):
    with ModelServer(reply=lambda call: "YES", latency_s=latency_s) as server:
        urls.send(server.url)
        urls.recv()


def measure(name, call, threads):
    call(-1)
    wall, cpu = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(call, range(CALLS)))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"{threads:3} threads  {name:26} {CALLS / wall:6.0f} calls/s  {1000 * cpu / CALLS:5.2f} ms CPU a call"
    )


def compare(url, threads, folder):
    sdk = openai.OpenAI(base_url=url, api_key=ModelServer.key, max_retries=0)
    messages = [{"role": "user", "content": PROMPT}]
    request = {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 50}
    measure("bare SDK", lambda number: sdk.chat.completions.create(**request), threads)

    settings = load_settings(OPENAI_BASE_URL=url, OPENAI_API_KEY=ModelServer.key)
    spec = RunSpec(benchmark="demo", adapters=["bm25"], budget=100)
    with closing(SqliteCache(folder / "cache.db")) as cache, Gateway(settings, spec, cache=cache) as gateway:

        def ask(cached):
            return lambda number: gateway.client("bm25", cached=cached).chat(
                MODEL, f"{number} {PROMPT}", parse=str, max_tokens=50
            )

        measure("gateway", ask(False), threads)
        measure("gateway, filling the cache", ask(True), threads)
        measure("gateway, from the cache", ask(True), threads)


def main():
    for threads, latency_s in ((16, 0.05), (64, 0.5)):
        ours, theirs = multiprocessing.Pipe()
        server = multiprocessing.Process(target=serve, args=(theirs, latency_s), daemon=True)
        server.start()
        with tempfile.TemporaryDirectory() as folder:
            compare(ours.recv(), threads, Path(folder))
        ours.send("stop")
        server.join()


if __name__ == "__main__":
    main()
