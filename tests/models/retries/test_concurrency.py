import heapq
import random

import pytest

from membench.models.retries.concurrency import ConcurrencySearch


def simulate(server_slots, *, requests=4000, seed=0, service=lambda number: 1.0):
    """The time that the requests take on a server that queues beyond its slots, and the limits tried."""
    search, dice = ConcurrencySearch(), random.Random(seed)
    free_at, in_flight, limits, now, sent = [0.0] * server_slots, [], [], 0.0, 0
    while sent < requests or in_flight:
        while sent < requests and len(in_flight) < search.limit:
            ends = max(now, heapq.heappop(free_at)) + service(sent) * dice.lognormvariate(0, 0.25)
            heapq.heappush(free_at, ends)
            heapq.heappush(in_flight, (ends, now, search.started(len(in_flight) + 1)))
            limits.append(search.limit)
            sent += 1
        now, began, sampled = heapq.heappop(in_flight)
        if sampled:
            search.ended(now - began)
    return now, sorted(limits)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("slots", [1, 4, 16, 48])
def test_it_keeps_a_server_busy_without_a_long_queue(slots, seed):
    seconds, limits = simulate(slots, seed=seed)
    assert seconds < 1.25 * 4000 * 1.032 / slots  # The mean service time is 1.032.
    assert limits[len(limits) // 2] <= 2 * slots + 2


def test_slower_requests_are_not_taken_for_a_queue():
    _, limits = simulate(1000, service=lambda number: 1.0 if number < 50 else 20.0)
    assert limits[len(limits) // 2] > 64


def test_failures_lower_the_limit():
    search = ConcurrencySearch()
    first = search.limit
    while search.limit == first:
        assert search.started(first)
        search.ended(None)
    assert search.limit < first


def test_a_limit_that_is_never_reached_is_not_sampled():
    assert not ConcurrencySearch().started(1)
