"""Copies a worker's output, free of keys, to its job's log file and to this process's logging."""

import logging
import re
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from membench.redaction import Scrubber

log = logging.getLogger("membench.worker")
_RECORD = re.compile(r"[\d-]{10} [\d:,]{12} (DEBUG|INFO|WARNING|ERROR|CRITICAL) (.*)")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def log_path(home: Path, job_id: str) -> Path:
    return home / "logs" / f"{job_id}.log"


class JobLog:
    def __init__(self, scrub: Scrubber) -> None:
        self.last_line = ""
        self._scrub = scrub
        self._paths: list[Path] = []
        self._unwritten: deque[str] = deque(maxlen=1000)  # Lines from before the job had an id.
        self._lock = threading.Lock()

    def attach(self, home: Path, job_ids: Sequence[str]) -> None:
        self._paths = [log_path(home, job_id) for job_id in job_ids]
        self._write()

    def copy(self, output: IO[bytes]) -> None:
        with output:
            for raw in output:
                line = _CONTROL_CHARACTERS.sub(" ", self._scrub(raw.decode(errors="replace").rstrip()))
                self.last_line = line
                record = _RECORD.match(line)
                level = logging.getLevelNamesMapping()[record[1]] if record else logging.DEBUG
                log.log(level, "%s", record[2] if record else line)
                self._unwritten.append(line + "\n")
                self._write()

    def _write(self) -> None:
        if not self._paths:
            return
        with self._lock, suppress(OSError):  # A full disk is reported by the writer.
            text = "".join(self._unwritten.popleft() for _ in range(len(self._unwritten)))
            for path in self._paths:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("a", encoding="utf-8") as file:
                    file.write(text)
