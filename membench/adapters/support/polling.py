"""Waits for a server's background work to end, and for what it stored to become searchable."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from membench.adapters.protocol import Context
from membench.errors import CallFailed
from membench.records import Hit, Query, Session

_SHORTEST_PAUSE_S = 0.01
_LONGEST_PAUSE_S = 15.0
_PAUSE_SHARE = 0.1  # Of the time waited so far, so polling adds at most a tenth to a long ingest.

_QUIET_LOOKS = 4  # They span `MEMBENCH_SETTLE`.
_MOST_LOOKS = 12 * _QUIET_LOOKS  # By default 120 s, as long as Zep's own tools wait.
_PROBE_HITS = 10
_PROBE_CHARACTERS = 300
_PROBE_WORDS = 4


def wait_until(done: Callable[[], bool], context: Context, what: str, *, brief: bool = False) -> None:
    """Poll `done` until it is true, and raise CallFailed when the time for an ingestion runs out.

    A `brief` wait gets only the time limit of one call.
    """
    settings = context.settings
    limit_s, variable = (
        (settings.timeout_s, "MEMBENCH_TIMEOUT")
        if brief
        else (settings.ingest_timeout_s, "MEMBENCH_INGEST_TIMEOUT")
    )
    started = time.monotonic()
    while not done():
        waited_s = time.monotonic() - started
        if waited_s >= limit_s:
            raise CallFailed(f"{what} had not finished after {limit_s:g} s. Raise {variable} to wait longer.")
        pause_s = max(_SHORTEST_PAUSE_S, settings.backoff_s, min(waited_s * _PAUSE_SHARE, _LONGEST_PAUSE_S))
        context.models.sleep(min(pause_s, limit_s - waited_s))


@dataclass(frozen=True)
class _Probe:
    """A search for the text of a turn that was just written."""

    text: str
    ids: frozenset[str]  # Its own and its session's.

    def is_among(self, hits: list[Hit]) -> bool:
        return any(self.text in hit.text or self.ids.intersection(hit.source_ids) for hit in hits)


def wait_until_searchable(
    search: Callable[[Query], list[Hit]], sessions: list[Session], context: Context, *, reranks: bool = False
) -> None:
    """Search for turns of `sessions`. Unless all are found at once, wait for the results to settle.

    A system may keep nothing of a turn, so not finding one is no error. `reranks` marks a system that
    goes on changing its ranking after its memories can be found, and so always gets the wait.
    """
    if not context.settings.settle_s:
        if not context.shared_workspace:  # An audit waits for its facts itself.
            context.warn("MEMBENCH_SETTLE is 0, so questions may have been asked before indexing ended.")
        return
    probes, started = _probes(sessions), time.monotonic()
    seen: set[tuple[_Probe, str]] = set()
    quiet_looks = 0
    for look in range(_MOST_LOOKS + 1):
        if look:
            context.models.sleep(context.settings.settle_s / _QUIET_LOOKS)
        try:
            results = {probe: search(Query(probe.text, _PROBE_HITS)) for probe in probes}
        except CallFailed as error:  # The ingestion is paid for, and each question reports its own error.
            context.warn(f"Whether the history had become searchable could not be checked. {error}")
            return
        if not probes or not (look or reranks or _any_missing(results)):
            return
        # Only new texts count, so that a ranking that varies between searches still settles.
        returned = {(probe, hit.text) for probe, hits in results.items() for hit in hits}
        quiet_looks = quiet_looks + 1 if returned and returned <= seen else 0
        seen |= returned
        if quiet_looks == _QUIET_LOOKS:
            outcome = "until search results had settled"
            break
    else:
        problem = "still changing" if seen else "still empty"
        outcome = f"but search results were {problem}, so its scores may be too low (raise MEMBENCH_SETTLE)"
    waited = _rounded_up(time.monotonic() - started)
    context.warn(
        f"After ingestion membench waited up to {waited} s, {outcome}. Write time includes the wait."
    )


def _any_missing(results: dict[_Probe, list[Hit]]) -> bool:
    return not all(probe.is_among(hits) for probe, hits in results.items())


def _probes(sessions: list[Session]) -> list[_Probe]:
    """Choose the first, middle and last of the turns that are said once and long enough to search for."""
    turns = [
        _Probe(text, frozenset((turn["id"], session["id"])))
        for session in sessions
        for turn in session["turns"]
        if (text := turn["text"].strip()[:_PROBE_CHARACTERS])
    ]
    said = Counter(turn.text for turn in turns)
    usable = [turn for turn in turns if said[turn.text] == 1 and len(turn.text.split()) >= _PROBE_WORDS]
    usable = usable or turns
    return list(dict.fromkeys(usable[at] for at in (0, len(usable) // 2, -1))) if usable else []


def _rounded_up(seconds: float) -> int:
    """Round up to 15, 30, 60 and so on, so that the cases' waits make only a few distinct warnings."""
    bound = 15
    while bound < seconds:
        bound *= 2
    return bound
