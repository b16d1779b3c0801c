"""Checks that this machine, or one memory system, is ready, for the command line and the dashboard."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Literal

from membench.adapters.registry import catalogue, resolve
from membench.audit.probes import NotApplicable, Probes
from membench.engine.process.channel import SupervisorChannel
from membench.engine.process.supervisor import Launch
from membench.errors import InputError, describe
from membench.models.gateway import Gateway
from membench.models.providers.catalog import NoModelList, list_models
from membench.redaction import Scrubber, mask_embedded
from membench.settings import EndpointRole, Settings
from membench.spec import RunSpec, SystemSpec
from membench.store.database import Database

Status = Literal["passed", "failed", "skipped", "warning"]
_ROLES: tuple[EndpointRole, ...] = ("answer", "judge", "embedding")


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str  # Plain text, with keys masked.


def diagnose(
    spec: SystemSpec, settings: Settings, model: str | None = None, *, patience_s: float = 5.0
) -> list[Check]:
    """Spend a few calls on one adapter. `model` is for a system that needs one and names none.

    A spec that cannot be resolved raises InputError.
    """
    system = resolve(spec, settings)
    scrub = Scrubber([*settings.secrets(), *system.secrets])
    run = RunSpec(benchmark="demo", adapters=[spec], answer_model=model or settings.answer_model)
    with closing(system), Gateway(settings, run) as gateway:
        models = gateway.client(system.default_name, cached=False)
        try:
            probes = Probes(spec, system, settings, models, patience_s)
        except OSError as error:
            raise InputError(
                f"Cannot write to {settings.home}: {error.strerror}. Set MEMBENCH_HOME."
            ) from None
        later = {
            "planted fact": probes.finds_fact,
            "dates": probes.keeps_dates,
            "speakers": probes.keeps_speakers,
            "isolation": probes.isolates,
            "k": probes.honours_k,
            "cleanup": probes.cleanup,
        }
        try:
            checks = [_attempt("reachable", probes.reachable, scrub)]
            if checks[0].status == "passed":
                checks += [_attempt(name, probe, scrub) for name, probe in later.items()]
            else:
                checks += [Check(name, "skipped", "It could not be reached.") for name in later]
        finally:
            try:
                probes.close()
            except Exception as error:
                probes.warnings.append(
                    f"`membench cleanup` will try again to remove what it left: {describe(error)}"
                )
    return checks + [Check("warning", "warning", scrub(text)) for text in dict.fromkeys(probes.warnings)]


def start_diagnosis(spec: SystemSpec, settings: Settings, model: str | None) -> Launch:
    """Run `diagnose` in a worker process. Its result is a list of checks."""
    return Launch(f"{__name__}:diagnosis", settings, spec.secrets(), spec=spec, model=model)


def diagnosis(
    channel: SupervisorChannel, settings: Settings, spec: SystemSpec, model: str | None
) -> list[Check]:
    return diagnose(spec, settings, model)


def diagnose_setup(settings: Settings) -> list[Check]:
    """The home folder, the database, the model endpoints and each adapter's needs. Spends nothing."""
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
    except NotApplicable as reason:
        return Check(name, "skipped", str(reason))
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
