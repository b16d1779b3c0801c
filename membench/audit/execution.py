"""Runs an audit's checks one at a time, so that no system's timings depend on another's."""

import logging
import time
from contextlib import suppress
from functools import partial
from typing import Any

from membench import __version__
from membench.adapters.registry import ResolvedSystem
from membench.audit.checks.common import NotVerified, Trial
from membench.audit.checks.isolation import leaked
from membench.audit.checks.registry import BY_NAME
from membench.audit.estimate import SystemEstimate, estimate_checks, resolved
from membench.audit.leaks import LeakWatch
from membench.audit.probing import NOT_COMPLETED, ending_on_stop, prepare, remove_leftovers
from membench.audit.spec import AuditSpec
from membench.audit.users import AuditUsers
from membench.errors import Halt, describe
from membench.jobs.context import JobContext, Work
from membench.models.gateway import Gateway
from membench.reports.audit_model import Audit, CheckName, CheckResult, SystemAudit
from membench.reports.wording import timestamp
from membench.settings import Settings
from membench.spec import SystemSpec
from membench.store import audits, jobs
from membench.store.database import open_database

log = logging.getLogger(__name__)
_PATIENCE_S = 10.0
_HOSTED_PATIENCE_S = 60.0


def run_audit(job: JobContext, settings: Settings, spec: AuditSpec) -> str:
    """Return the id under which the audit is stored."""
    config = spec.gateway_config(settings)
    with resolved(spec, settings) as systems:
        estimate = estimate_checks(systems, spec, settings)
        prepare(job, systems, estimate)
        with Gateway(settings, config) as gateway:
            for name, system in systems.items():
                system.check(settings, gateway.client(name, cached=False))
        audit = Audit(
            format=1,
            id=jobs.new_job_id("audit"),
            created_at=timestamp(time.time()),
            state="running",
            membench_version=__version__,
            settings=spec.disclosed(),
            systems=[_unchecked(systems[each.name], each, spec) for each in estimate.systems],
        )
        db = open_database(settings.database)
        with jobs.own_job(db, audit.id):
            audits.create_audit(db, ", ".join(systems), audit.model_dump(mode="json"))
            with job.working(settings, [audit.id], config) as work:
                _Execution(job, work, settings, spec, systems, audit).run()
    return audit.id


def _unchecked(system: ResolvedSystem, estimate: SystemEstimate, spec: AuditSpec) -> SystemAudit:
    return SystemAudit(
        name=estimate.name,
        adapter=system.adapter,
        options=dict(system.options),
        sdk_version=system.sdk_version,
        source_sha256=system.source_sha256,
        shares_store=system.traits.shares_store,
        estimate=str(estimate),
        checks={check: CheckResult(result="not_verified", detail=NOT_COMPLETED) for check in spec.checks},
    )


class _Execution:
    def __init__(
        self,
        job: JobContext,
        work: Work,
        settings: Settings,
        spec: AuditSpec,
        systems: dict[str, ResolvedSystem],
        audit: Audit,
    ) -> None:
        self._job, self._work, self._settings, self._spec = job, work, settings, spec
        self._systems, self._gateway, self._scrub = systems, work.gateway(), job.scrub
        self._audit = audit

    def run(self) -> None:
        audit = self._audit
        remove_leftovers(self._job, self._settings, self._spec)
        with ending_on_stop(self._job, self._systems.values()):
            for entry, report in zip(self._spec.adapters, audit.systems, strict=True):
                if not self._job.stop.is_set():
                    self._audit_system(entry, report)
                    self._save()
        audit.warnings += remove_leftovers(self._job, self._settings, self._spec)
        self._save()

    def _audit_system(self, entry: SystemSpec, report: SystemAudit) -> None:
        system, watch = self._systems[report.name], LeakWatch()
        show_progress = partial(self._job.progress, f"Checks of {report.name}")
        try:
            show_progress(0, len(report.checks))
            for name in self._spec.checks:
                self._run_check(entry, report, name, watch)
                self._save()
                show_progress(report.completed, len(report.checks))
        except Halt as halt:
            reason = self._scrub(str(halt))
            self._work.ending = "paused", self._work.ending[1] or reason
            for check in report.checks.values():
                if check.checked_at is None:
                    check.detail = f"{NOT_COMPLETED} {reason}"
        finally:
            system.close()
            costs = [used.cost_usd for used in self._work.usage if used.system == report.name]
            report.cost_usd = None if system.traits.unmetered or None in costs else sum(filter(None, costs))

    def _run_check(self, entry: SystemSpec, report: SystemAudit, name: CheckName, watch: LeakWatch) -> None:
        system, models = self._systems[report.name], self._gateway.client(report.name, cached=False)
        users = AuditUsers(
            entry, system, self._settings, models, self._patience_s(system), shared=True, watch=watch
        )
        watch.replies = []
        try:
            result = self._result(name, Trial(self._spec, users))
            models.sleep(0)  # A cancellation ends calls in flight, which is no finding about the system.
            self._record(report, name, result)
            if watch.leaks and "isolation" not in report.failed:  # Even if that check was not asked for.
                self._record(report, "isolation", leaked(watch, f"in the {name} check"))
        finally:
            with suppress(Exception):  # Whatever stays is on record, and is tried again at the end.
                users.close()
            report.warnings = list(dict.fromkeys([*report.warnings, *map(self._scrub, users.warnings)]))

    def _record(self, report: SystemAudit, name: CheckName, result: CheckResult) -> None:
        found = {"audit_id": self._audit.id, "checked_at": timestamp(time.time())}
        report.checks[name] = CheckResult(**self._scrubbed(result.model_dump()), **found)

    def _result(self, name: CheckName, trial: Trial) -> CheckResult:
        try:
            return BY_NAME[name].run(trial)
        except Halt:
            raise
        except NotVerified as reason:
            return CheckResult(result="not_verified", detail=str(reason))
        except Exception as error:
            log.warning("The check %s could not go on", name, exc_info=True)
            return CheckResult(result="not_verified", detail=f"A call failed: {describe(error)}")

    def _patience_s(self, system: ResolvedSystem) -> float:
        if system.host is None:  # A baseline does nothing in the background.
            return 0.0
        if self._spec.patience_s is not None:
            return self._spec.patience_s
        return _HOSTED_PATIENCE_S if system.built_in and system.traits.unmetered else _PATIENCE_S

    def _scrubbed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key == "result" else self._scrubbed(each) for key, each in value.items()}
        if isinstance(value, list):
            return [*map(self._scrubbed, value)]
        return self._scrub(value) if isinstance(value, str) else value

    def _save(self) -> None:
        audits.save_audit(self._work.db, self._audit.model_dump(mode="json"))
