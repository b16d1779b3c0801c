"""Checks that this machine, or one memory system, is ready, for the command line and the dashboard."""

import logging
import tempfile
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from membench.adapters.registry import ResolvedSystem, catalogue
from membench.audit.checks.common import NotVerified
from membench.audit.estimate import Estimate, estimate_system, resolved
from membench.audit.probe_history import probe_history, rival_history
from membench.audit.probes import SEARCHES, NotApplicable, Probes
from membench.audit.probing import NOT_COMPLETED, ending_on_stop, prepare, remove_leftovers
from membench.audit.spec import ProbeSpec
from membench.errors import BudgetReached, InputError, describe
from membench.jobs.context import JobContext, Work
from membench.models.providers.catalog import NoModelList, list_models
from membench.records import Session
from membench.redaction import Scrubber, mask_embedded
from membench.settings import EndpointRole, Settings
from membench.spec import RunSpec
from membench.store.database import Database
from membench.store.jobs import update_job

log = logging.getLogger(__name__)
Status = Literal["passed", "failed", "not verified", "skipped", "warning"]
_ROLES: tuple[EndpointRole, ...] = ("answer", "judge", "embedding")


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str  # Plain text, with keys masked.


def estimate(job: JobContext, settings: Settings, spec: ProbeSpec, own: RunSpec | None = None) -> Estimate:
    with resolved(spec, settings) as systems:
        return _estimate(systems, spec, settings, probe_history(own)[0])


def diagnose(
    job: JobContext, settings: Settings, spec: ProbeSpec, own: RunSpec | None = None, patience_s: float = 5.0
) -> dict[str, list[Check]]:
    """Spend a few calls on each system, as one job. A system that cannot be resolved raises InputError.

    With `own`, the facts come from that run's data, for a system that ignores made-up ones.
    """
    try:
        _home(settings)
    except OSError as error:
        raise InputError(f"Cannot write to {settings.home}: {error.strerror}. Set MEMBENCH_HOME.") from None
    found: dict[str, list[Check]] = {}
    history, files = probe_history(own), [Path(own.data).expanduser()] if own and own.data else []
    with resolved(spec, settings) as systems:
        prepare(job, systems, _estimate(systems, spec, settings, history[0]))
        with job.new(
            settings, "doctor", ", ".join(systems), spec.gateway_config(settings), files=files
        ) as work:
            gateway = work.gateway()
            with ending_on_stop(job, systems.values()):
                for entry, (name, system) in zip(spec.adapters, systems.items(), strict=True):
                    probes = Probes(
                        entry, system, settings, gateway.client(name, cached=False), patience_s, history
                    )
                    with closing(system):
                        found[name] = _examine(job, work, name, probes)
            if job.stop.is_set():  # Its systems were ended before they could remove their users.
                left = remove_leftovers(job, settings, spec)
                found[name] += [Check("warning", "warning", problem) for problem in left]
            findings = {job.scrub(name): [*map(asdict, checks)] for name, checks in found.items()}
            update_job(work.db, work.id, findings=findings)
    return found


def _estimate(
    systems: Mapping[str, ResolvedSystem], spec: ProbeSpec, settings: Settings, sessions: list[Session]
) -> Estimate:
    writes = [(sessions, 1), (rival_history(), 1)]
    each = [estimate_system(*named, writes, SEARCHES, spec, settings) for named in systems.items()]
    return Estimate.under_cap_of(spec, each)


def _examine(job: JobContext, work: Work, system: str, probes: Probes) -> list[Check]:
    steps = {
        "reachable": probes.reachable,
        "planted fact": probes.finds_fact,
        "dates": probes.keeps_dates,
        "speakers": probes.keeps_speakers,
        "isolation": probes.isolates,
        "k": probes.honours_k,
        "cleanup": probes.cleanup,
    }
    checks: list[Check] = []
    why_skipped = NOT_COMPLETED
    try:
        for name, probe in steps.items():
            if job.stop.is_set():
                break
            job.progress(f"Checks of {system}", len(checks), len(steps))
            check = _attempt(name, probe, job.scrub)
            if job.stop.is_set():  # A cancellation ends calls in flight, which is no finding.
                break
            checks.append(check)
            if checks[0].status != "passed":
                why_skipped = "It could not be reached."
                break
    except BudgetReached as halt:
        work.ending = "paused", str(halt)
    finally:
        try:
            probes.close()
        except Exception as error:
            if not job.stop.is_set():
                probes.warnings.append(
                    f"`membench cleanup` will try again to remove what it left: {describe(error)}"
                )
    job.progress(f"Checks of {system}", len(checks), len(steps))
    checks += [Check(name, "skipped", why_skipped) for name in list(steps)[len(checks) :]]
    checks += [Check("warning", "warning", job.scrub(text)) for text in dict.fromkeys(probes.warnings)]
    for check in checks:
        log.info("%s, %s: %s. %s", system, check.name, check.status, check.detail)
    return checks


def diagnose_setup(settings: Settings) -> list[Check]:
    """Check the home folder, the database, the model endpoints and each adapter's needs, without spending."""
    scrub = Scrubber(settings.secrets())
    probes: dict[str, Callable[[], str]] = {
        "home": partial(_home, settings),
        "database": partial(_database, settings),
        **{f"{role} endpoint": partial(_endpoint, settings, role) for role in _ROLES},
    }
    checks = [_attempt(name, probe, scrub) for name, probe in probes.items()]
    try:
        entries = catalogue(settings)
    except Exception as error:
        return [*checks, Check("adapters", "failed", scrub(describe(error)))]
    for entry in entries:
        needs = [option.name for option in entry.options if option.required]
        lacks = entry.lacks or (f"Needs the option {needs[0]}." if needs else None)
        checks.append(Check(entry.name, "skipped" if lacks else "passed", scrub(lacks or "Ready to try.")))
    return checks


def _attempt(name: str, probe: Callable[[], str], scrub: Scrubber) -> Check:
    try:
        return Check(name, "passed", scrub(probe()))
    except BudgetReached:
        raise
    except NotApplicable as reason:
        return Check(name, "skipped", str(reason))
    except NotVerified as reason:
        return Check(name, "not verified", scrub(str(reason)))
    except NoModelList as reason:
        return Check(name, "warning", str(reason))
    except (Exception, SystemExit) as error:
        return Check(name, "failed", scrub(describe(error)))


def _home(settings: Settings) -> str:
    settings.home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=settings.home):
        return f"{settings.home} can be written."


def _database(settings: Settings) -> str:
    database = Database(settings.database)
    try:
        [(runs,)] = database.rows("SELECT count(*) FROM run")
    finally:
        database.close()
    return f"{settings.database} opens. Runs: {runs}."


def _endpoint(settings: Settings, role: EndpointRole) -> str:
    endpoint = settings.endpoint(role)
    if not endpoint.configured:
        raise NotApplicable("Not set. Set OPENAI_API_KEY or OPENAI_BASE_URL, or run retrieval only.")
    if role != "answer" and endpoint == settings.endpoint("answer"):
        raise NotApplicable("The same as the answer endpoint.")
    models = list_models(endpoint, required=True)
    return f"{mask_embedded(endpoint.base_url)} answers. Models listed: {len(models)}."
