"""Records on disk what `doctor` or an audit made, so that `membench cleanup` can remove it after a crash."""

import json
import secrets
import shutil
import threading
from collections.abc import Sequence
from contextlib import chdir, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from membench.adapters.registry import resolve
from membench.engine.case.memory import LiveMemory, new_namespace, remove_workspace, workspace_of
from membench.engine.run.stored_spec import require_secrets
from membench.errors import describe
from membench.files import replacing
from membench.models.gateway import Gateway
from membench.redaction import Scrubber
from membench.settings import Settings
from membench.spec import SystemSpec


class ProbeLedger:
    """A file of the namespaces that one check made, with their saved state. It is locked while open."""

    def __init__(self, path: Path, content: dict[str, Any]) -> None:
        self._path, self._content = path, content
        self._lock = FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)
        self._lock.acquire()
        self.namespaces: dict[str, dict[str, Any]] = content["namespaces"]
        self._writing = threading.Lock()
        # The folder that an audit's users have in common. It goes with the last of them.
        self.shared = workspace_of(path.parents[1], content["shared"]) if content.get("shared") else None

    @classmethod
    def begin(
        cls, spec: SystemSpec, settings: Settings, *, remote: bool, shared: bool = False
    ) -> "ProbeLedger":
        path = _folder(settings) / f"{secrets.token_hex(8)}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        about = {"spec": str(spec.redacted()), "directory": str(Path.cwd()), "remote": remote}
        ledger = cls(path, about | {"namespaces": {}, "shared": new_namespace() if shared else None})
        if ledger.shared:
            ledger.record("", {})  # On record before it exists.
            ledger.shared.mkdir(parents=True)
        return ledger

    def record(self, namespace: str, changes: dict[str, Any], durably: bool = True) -> None:
        """Write a change that `LiveMemory` reports to the file."""
        with self._writing:
            if changes.get("removed"):
                self.namespaces.pop(namespace, None)
            elif "state" in changes:
                self.namespaces[namespace] = changes["state"]
            with replacing(self._path) as file:
                file.write(json.dumps(self._content).encode())

    def close(self) -> None:
        if not self.namespaces:
            if self.shared:
                shutil.rmtree(self.shared, ignore_errors=True)
            if not (self.shared and self.shared.exists()):
                self._path.unlink(missing_ok=True)
        self._lock.release()
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()


def remove_probe_leftovers(
    settings: Settings, given: Sequence[SystemSpec], *, only_given: bool = False
) -> tuple[int, list[str]]:
    """Remove what crashed checks left, and return how many namespaces went and why any stay.

    `given` supplies adapters' secrets again. The working folder changes meanwhile.
    """
    removed, problems = 0, []
    scrub = Scrubber([*settings.secrets(), *(secret for entry in given for secret in entry.secrets())])
    for path in sorted(_folder(settings).glob("*.json")):
        try:
            content = json.loads(path.read_bytes())
            if only_given and content["spec"] not in {str(entry.redacted()) for entry in given}:
                continue
            ledger = ProbeLedger(path, content)
        except (Timeout, FileNotFoundError):  # That check is still working, or has just ended.
            continue
        with closing(ledger):
            for namespace in list(ledger.namespaces):
                try:
                    _remove(ledger, namespace, content, settings, given)
                    removed += 1
                except Exception as error:
                    problems.append(scrub(f"{content['spec']} still holds {namespace}: {describe(error)}"))
    return removed, problems


def _remove(
    ledger: ProbeLedger,
    namespace: str,
    about: dict[str, Any],
    settings: Settings,
    given: Sequence[SystemSpec],
) -> None:
    if not about["remote"]:
        remove_workspace(workspace_of(settings.home, namespace))
        ledger.record(namespace, {"removed": True})
        return
    stored = SystemSpec.parse(about["spec"])
    spec = next((entry for entry in given if entry.redacted() == stored), stored)
    require_secrets(spec)
    directory = about["directory"] if Path(about["directory"]).is_dir() else "."
    with chdir(directory), Gateway(settings) as gateway, closing(resolve(spec, settings)) as system:
        models = gateway.client(system.default_name)
        memory = LiveMemory(
            system, namespace, models, settings, partial(ledger.record, namespace), ledger.shared
        )
        memory.remove(ledger.namespaces[namespace])


def _folder(settings: Settings) -> Path:
    return settings.home / "preflights"
