import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import openai

from membench.errors import MembenchError
from tests.support.model_server import Raw, completion

MODEL = "gpt-4o-mini"


def ask(models, prompt="Hello", model=MODEL, **options):
    return models.chat(model, prompt, **{"parse": str, "max_tokens": 50, **options})


def sdk_chat(models, prompt="Hello", **request):
    proxy = models.proxy()
    with openai.OpenAI(base_url=proxy.base_url, api_key=proxy.api_key, max_retries=0) as sdk:
        reply = sdk.chat.completions.create(
            model=MODEL, messages=[{"role": "user", "content": prompt}], **request
        )
    return reply.choices[0].message.content


def error(status, message="It broke.", code=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw(status, {"error": {"message": message, "code": code}}, headers)


def finished(reason, message):
    return lambda call: Raw(body=completion(call, message, reason))


def in_turn(*faults):
    """A server fault that gives each of `faults` once."""
    remaining = iter(faults)
    return lambda call: next(remaining, None)


def together(work, count, threads=8):
    """What `work(0)`, `work(1)` and so on return or raise, run at once."""

    def outcome(number):
        try:
            return work(number)
        except MembenchError as failure:
            return failure

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(outcome, range(count)))


@contextmanager
def refusing_url():
    """A port that we hold but do not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


class Crowd:
    """A server fault that only notes how many calls are inside it at once."""

    def __init__(self):
        self.inside, self.peak, self._lock = 0, 0, threading.Lock()

    def __call__(self, call):
        with self._lock:
            self.inside += 1
            self.peak = max(self.peak, self.inside)
        threading.Event().wait(0.02)
        with self._lock:
            self.inside -= 1
