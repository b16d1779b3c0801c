import asyncio
import json
import random
import socket
import threading
import time
import urllib.request
from email.utils import formatdate

import httpx
import pytest

from membench.errors import CallFailed, Cancelled, KeyRejected, Outage
from membench.models.retries.faults import Kind, classify
from membench.models.retries.throttle import Throttle
from tests.models.helpers import Crowd, ask, error, in_turn, refusing_url, together


def post(url, key=""):
    return urllib.request.urlopen(urllib.request.Request(url, b"{}", {"Authorization": key}), timeout=5)


@pytest.fixture
def vendor(model_server):
    return lambda: post(model_server.url, model_server.key).status


def test_a_rejected_key_stops_the_endpoint_and_is_never_shown(gateway, model_server):
    models = gateway(OPENAI_API_KEY="sk-wrong-0123456789").client("s")
    with pytest.raises(KeyRejected, match=r"rejected the key \(HTTP 401: Incorrect API key: \*\*\*\)"):
        ask(models)
    model_server.key = None
    with pytest.raises(KeyRejected, match="rejected the key"):
        ask(models, model="gpt-4o")
    assert model_server.calls == []
    assert isinstance(models.halted, KeyRejected)


def test_a_judges_rejected_key_leaves_the_reader_working(gateway):
    models = gateway(JUDGE_API_KEY="sk-wrong-0123456789").client("s")
    with pytest.raises(KeyRejected):
        ask(models, role="judge")
    assert ask(models).value


@pytest.mark.parametrize(
    "fault",
    [error(402), error(429, "Pay up.", "insufficient_quota"), error(400, "Your credit balance is too low")],
)
def test_a_spent_quota_halts_at_once(models, model_server, fault):
    model_server.fault = lambda call: fault
    for _ in range(2):
        with pytest.raises(KeyRejected, match="quota"):
            ask(models)
    assert len(model_server.calls) == 1


@pytest.mark.parametrize(
    "fault",
    [error(404), error(403, "No access.", "model_not_found"), error(400, "typo is not a valid model ID")],
)
def test_an_unknown_model_halts_that_model_only(models, model_server, fault):
    model_server.fault = lambda call: fault if call.model == "typo" else None
    for _ in range(2):
        with pytest.raises(KeyRejected, match="does not serve the model typo"):
            ask(models, model="typo")
    assert ask(models).value
    assert len(model_server.calls) == 2


def test_an_unreachable_server_is_an_outage_that_costs_nothing(gateway, usage):
    with refusing_url() as url, pytest.raises(Outage, match="Cannot reach"):
        ask(gateway(OPENAI_BASE_URL=url, MEMBENCH_ATTEMPTS=2).client("s"))
    assert usage == []


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_lasting_outage_makes_no_question_an_error(gateway, model_server, status):
    model_server.fault = lambda call: error(status) if call.model == "gpt-4o" else None
    models = gateway(MEMBENCH_ATTEMPTS=2).client("s")
    outcomes = together(lambda number: ask(models, model="gpt-4o"), 20)
    assert {type(outcome) for outcome in outcomes} == {Outage}
    assert ask(models).value  # Another model on the same endpoint.


def test_a_poisoned_request_fails_even_when_it_is_the_only_one_left(models, model_server):
    model_server.fault = lambda call: error(500) if call.prompt == "poison" else None
    for _ in range(4):
        with pytest.raises(CallFailed, match="failed 6 times: HTTP 500"):
            ask(models, "poison")
    assert models.halted is None


def test_one_call_in_five_failing_at_random_loses_nothing(models, model_server, usage):
    dice = random.Random(1)
    model_server.fault = lambda call: error(dice.choice([429, 500, 503])) if dice.random() < 0.2 else None
    assert set(together(lambda number: ask(models).value, 150)) == {"Not mentioned."}
    assert len(usage) == 150 < len(model_server.calls)


def test_a_hang_is_retried_and_booked_as_perhaps_billed(gateway, model_server, usage):
    over = threading.Event()
    model_server.fault = lambda call: over.wait(30) and None if len(model_server.calls) == 1 else None
    assert ask(gateway(MEMBENCH_TIMEOUT=0.5).client("s")).value
    over.set()
    assert (usage[0].estimated, usage[-1].estimated) == (True, False)


def test_a_reply_that_drips_for_ever_meets_the_deadline(gateway):
    def drip(listener):
        with listener, listener.accept()[0] as connection:
            listener.close()
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n")
            while connection.send(b" "):
                time.sleep(0.02)

    def serve(listener):
        with pytest.raises(OSError):
            drip(listener)

    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    threading.Thread(target=serve, args=(listener,), daemon=True).start()
    with pytest.raises(Outage, match="timed out"):
        ask(gateway(OPENAI_BASE_URL=url, MEMBENCH_TIMEOUT=0.3, MEMBENCH_ATTEMPTS=1).client("s"))


def test_retry_after_is_honoured_and_counted_as_waiting(models, model_server):
    model_server.fault = in_turn(error(429, retry_after_ms="200"))
    ask(models)
    assert models.waited_s >= 0.2


def test_a_wait_of_hours_pauses_instead(models, model_server):
    model_server.fault = in_turn(error(429, retry_after="7200"))
    with pytest.raises(Outage, match="120 minutes"):
        ask(models)


def test_a_429_holds_back_every_caller_until_the_run_is_stopped(gateway, model_server):
    stop = threading.Event()
    models = gateway(stop=stop, limits={"answer": {"concurrency": 1}}).client("s")
    model_server.fault = lambda call: threading.Timer(0.2, stop.set).start() or error(429, retry_after="290")
    assert {type(outcome) for outcome in together(lambda number: ask(models), 4)} == {Cancelled}
    assert len(model_server.calls) == 1
    with pytest.raises(Cancelled):
        models.sleep(290)


def test_roles_on_one_server_share_its_strictest_limit(gateway, model_server):
    model_server.fault = crowd = Crowd()
    models = gateway(limits={"answer": {"concurrency": 5}, "judge": {"concurrency": 2}}).client("s")
    together(lambda number: ask(models, role=("answer", "judge")[number % 2]), 16)
    assert (crowd.peak <= 2, len(model_server.calls)) == (True, 16)


@pytest.mark.parametrize("name", ["zep", "zep server 2"])
def test_the_runs_rate_overrides_a_vendors_own(gateway, name):
    opened = gateway(limits={"zep": {"requests_per_minute": 1200}})
    starts = [
        opened.client("s").retrier(name, requests_per_minute=0.01).call(time.perf_counter) for _ in range(5)
    ]
    assert starts[-1] - starts[0] >= 0.15


def test_concurrency_halves_once_a_wave_and_recovers():
    def free_slots(throttle):
        def give_up_when_made_to_wait():
            if next(checks):
                raise Cancelled("")

        for taken in range(9):
            checks = iter([False, True])
            try:
                throttle.acquire(give_up_when_made_to_wait)
            except Cancelled:
                for _ in range(taken):
                    throttle.release(succeeded=False)
                return taken
        return None

    throttle = Throttle(concurrency=8)
    for began in [throttle.acquire(lambda: None) for _ in range(8)]:
        throttle.back_off(0, began)
        throttle.release(succeeded=False)
    assert free_slots(throttle) == 4
    for _ in range(40):
        throttle.acquire(lambda: None)
        throttle.release(succeeded=True)
    assert free_slots(throttle) == 8


def test_a_write_is_repeated_only_if_it_cannot_have_happened(models, model_server, vendor):
    model_server.fault = in_turn(error(429), None, error(503))
    assert models.retrier("v").call(vendor, idempotent=False) == 200
    with pytest.raises(CallFailed) as caught:
        models.retrier("v").call(vendor, idempotent=False)
    assert (caught.value.__cause__.status, len(model_server.calls)) == (503, 3)


def test_a_vendors_404_or_a_bug_is_a_failed_call_with_its_cause(models, model_server, vendor):
    model_server.fault = in_turn(error(404))
    for request in (vendor, lambda: json.loads("{")):
        with pytest.raises(CallFailed) as caught:
            models.retrier("v").call(request)
        assert caught.value.__cause__ is not None
    assert (models.halted, models.failed_calls) == (None, 0)


@pytest.mark.parametrize(
    ("status", "expected"), [(500, [CallFailed, CallFailed, Outage]), (503, [Outage] * 3)]
)
def test_a_vendor_that_only_fails_is_soon_an_outage(models, model_server, vendor, status, expected):
    model_server.fault = lambda call: error(status)
    outcomes = together(lambda number: models.retrier("v").call(vendor), 3, threads=1)
    assert list(map(type, outcomes)) == expected
    assert isinstance(models.halted, Outage)


def _by_httpx(url, key):
    httpx.post(url, json={"a": 1}, headers={"Authorization": key}).raise_for_status()


def _by_letta(url, key):
    from letta_client import Letta

    Letta(base_url=url, api_key=key, max_retries=0).agents.create(name="a")


def _by_aiohttp(url, key):
    import aiohttp

    async def send():
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            await session.post(url, json={"a": 1}, headers={"Authorization": key})

    asyncio.run(send())


def _by_a_wrapper(url, key):
    try:
        _by_httpx(url, key)
    except httpx.HTTPError:
        raise RuntimeError("The SDK's own error") from None


@pytest.mark.parametrize("send", [post, _by_httpx, _by_letta, _by_aiohttp, _by_a_wrapper])
def test_errors_of_real_clients_are_recognised(model_server, send):
    def fault_of(url, key):
        with pytest.raises(Exception) as caught:
            send(url, key)
        return classify(caught.value)

    model_server.fault = lambda call: error(429, Retry_After="7")
    throttled = fault_of(model_server.url, model_server.key)
    assert (throttled.kind, throttled.retry_after_s) == (Kind.THROTTLED, 7)
    assert fault_of(model_server.url, "wrong").kind is Kind.KEY
    with refusing_url() as url:
        assert fault_of(url, "any").kind is Kind.UNREACHABLE


def test_zeps_error_is_read_without_its_headers_and_with_a_date():
    from zep_cloud.core.api_error import ApiError

    headers = {"Retry-After": formatdate(time.time() + 100, usegmt=True), "Set-Cookie": "private"}
    fault = classify(ApiError(headers=headers, status_code=429, body={"message": "Slow down"}))
    assert (fault.kind, fault.detail) == (Kind.THROTTLED, "HTTP 429: Slow down")
    assert 0 < fault.retry_after_s <= 100
    assert classify(ApiError(headers={"retry-after": "nan"}, status_code=429)).retry_after_s is None
