"""Runs an audit's checks one at a time, so that no system's timings depend on another's."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from membench import __version__
from membench.adapters.registry import ResolvedSystem
from membench.audit.checks.common import NotVerified, Trial
from membench.audit.checks.registry import BY_NAME
from membench.audit.estimate import estimate_system, resolved
from membench.audit.spec import AuditSpec
from membench.audit.users import AuditUsers
from membench.engine.process.channel import SupervisorChannel
from membench.engine.run.cleanup_ledger import remove_probe_leftovers
from membench.errors import Halt, StoreError, describe
from membench.models.gateway import Gateway
from membench.models.spending.budget import durable_budget
from membench.records import Usage
from membench.redaction import Scrubber
from membench.reports.audit_model import Audit, CheckName, CheckResult, SystemAudit
from membench.reports.wording import timestamp
from membench.settings import Settings
from membench.spec import SystemSpec
from membench.store import audits
from membench.store.database import Database, open_database
from membench.store.runs import own_run
from membench.store.spending import ledger_path

log = logging.getLogger(__name__)
_CANCEL_POLL_S = 0.2
_PATIENCE_S = 10.0
_HOSTED_PATIENCE_S = 60.0


def run_audit(channel: SupervisorChannel, settings: Settings, spec: AuditSpec) -> Audit:
    db, audit_id = open_database(settings.database), audits.new_audit_id()
    usage: list[Usage] = []
    with ExitStack() as stack:
        systems = stack.enter_context(resolved(spec, settings))
        stack.enter_context(own_run(db, audit_id))
        ledger = None
        if spec.budget is not None:
            ledger = stack.enter_context(durable_budget(ledger_path(db, audit_id), spec.budget))
            stack.callback(ledger_path(db, audit_id).unlink, missing_ok=True)
        gateway = stack.enter_context(
            Gateway(settings, spec.as_run(settings), on_usage=usage.append, stop=channel.stop, ledger=ledger)
        )
        for name, system in systems.items():
            system.check(settings, gateway.client(name, cached=False))
        execution = _Execution(channel, db, settings, spec, systems, gateway, usage, audit_id)
        return execution.run()


def remove_leftovers(channel: SupervisorChannel, settings: Settings, spec: AuditSpec) -> list[str]:
    """Remove what stopped audits of these same systems have left."""
    return remove_probe_leftovers(settings, spec.adapters, only_given=True)[1]


class _Execution:
    def __init__(
        self,
        channel: SupervisorChannel,
        db: Database,
        settings: Settings,
        spec: AuditSpec,
        systems: dict[str, ResolvedSystem],
        gateway: Gateway,
        usage: list[Usage],
        audit_id: str,
    ) -> None:
        self._channel, self._db, self._settings, self._spec = channel, db, settings, spec
        self._systems, self._gateway, self._usage = systems, gateway, usage
        own_secrets = [secret for system in systems.values() for secret in system.secrets]
        self._scrub = Scrubber([*settings.secrets(), *spec.secrets(), *own_secrets])
        self._audit = Audit(
            format=1,
            id=audit_id,
            created_at=timestamp(time.time()),
            state="running",
            membench_version=__version__,
            settings=spec.disclosed(),
            systems=[self._unchecked(name, system) for name, system in systems.items()],
        )

    def run(self) -> Audit:
        audit = self._audit
        self._save()
        self._channel.started([audit.id])
        remove_leftovers(self._channel, self._settings, self._spec)
        with self._watching_for_cancel():
            for entry, report in zip(self._spec.adapters, audit.systems, strict=True):
                if not self._channel.stop.is_set():
                    self._audit_system(entry, report)
        self._save("Removing what it made")
        audit.warnings += remove_leftovers(self._channel, self._settings, self._spec)
        audit.state = "stopped" if audit.stop_reason else "finished"
        if self._channel.orphaned:
            audit.state, audit.stop_reason = "interrupted", "Its process ended unexpectedly."
        elif self._channel.stop.is_set():
            audit.state, audit.stop_reason = "cancelled", "Cancelled."
        self._save()
        return audit

    def _audit_system(self, entry: SystemSpec, report: SystemAudit) -> None:
        system = self._systems[report.name]
        try:
            for name in self._spec.checks:
                self._save(f"{report.name}: {name}")
                self._run_check(entry, report, name)
        except Halt as halt:
            reason = self._scrub(str(halt))
            self._audit.stop_reason = self._audit.stop_reason or reason
            for check in report.checks.values():
                if check.checked_at is None:
                    check.detail = f"It was not completed. {reason}"
        finally:
            system.close()
            costs = [used.cost_usd for used in self._usage if used.system == report.name]
            report.cost_usd = None if system.traits.unmetered or None in costs else sum(filter(None, costs))

    def _run_check(self, entry: SystemSpec, report: SystemAudit, name: CheckName) -> None:
        system, models = self._systems[report.name], self._gateway.client(report.name, cached=False)
        users = AuditUsers(entry, system, self._settings, models, self._patience_s(system), shared=True)
        try:
            result = self._result(name, Trial(self._spec, users))
            models.sleep(0)  # A cancellation ends calls in flight, which is no finding about the system.
            found = {"audit_id": self._audit.id, "checked_at": timestamp(time.time())}
            report.checks[name] = CheckResult(**self._scrubbed(result.model_dump()), **found)
        finally:
            with suppress(Exception):  # Whatever stays is on record, and is tried again at the end.
                users.close()
            report.warnings = list(dict.fromkeys([*report.warnings, *map(self._scrub, users.warnings)]))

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

    def _unchecked(self, name: str, system: ResolvedSystem) -> SystemAudit:
        waiting = CheckResult(result="not_verified", detail="It was not completed.")
        return SystemAudit(
            name=name,
            adapter=system.adapter,
            options=dict(system.options),
            sdk_version=system.sdk_version,
            source_sha256=system.source_sha256,
            shares_store=system.traits.shares_store,
            estimate=str(estimate_system(name, system, self._spec, self._settings)),
            checks={check: waiting.model_copy() for check in self._spec.checks},
        )

    def _scrubbed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key == "result" else self._scrubbed(each) for key, each in value.items()}
        if isinstance(value, list):
            return [*map(self._scrubbed, value)]
        return self._scrub(value) if isinstance(value, str) else value

    def _save(self, task: str = "") -> None:
        audits.save_audit(self._db, self._audit.model_dump(mode="json"), task)

    @contextmanager
    def _watching_for_cancel(self) -> Iterator[None]:
        """Ends the systems' processes on a cancellation, since a call in flight may take hours."""
        done, stop = threading.Event(), self._channel.stop

        def watch() -> None:
            while not done.wait(_CANCEL_POLL_S):
                with suppress(StoreError):
                    if stop.is_set() or audits.cancel_requested(self._db, self._audit.id):
                        stop.set()
                        for system in self._systems.values():
                            system.close()
                        return

        threading.Thread(target=watch, name="cancel", daemon=True).start()
        try:
            yield
        finally:
            done.set()
