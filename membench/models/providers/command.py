"""Runs a local program as a model: the prompt on standard input, the reply on standard output."""

import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from membench.errors import CallFailed, InputError, KeyRejected
from membench.models.processes import kill_tree
from membench.models.providers.protocol import Exchange, Json
from membench.models.providers.replies import Completion, strip_thinking
from membench.models.retries.faults import clipped
from membench.models.retries.gate import EndpointGate
from membench.models.retries.waiting import STOP_POLL_S, raise_if_stopped
from membench.models.spending.meter import Meter, Payer
from membench.models.tokens import estimate_tokens
from membench.redaction import Scrubber
from membench.settings import EndpointRole
from membench.spec import COMMAND_MODEL

_STDERR_LINES = 3


@dataclass(frozen=True)
class CommandProvider:
    gate: EndpointGate
    meter: Meter
    timeout_s: float
    stop: threading.Event
    scrub: Scrubber

    def check(self, model: str, role: EndpointRole) -> None:
        if role == "embedding":
            raise InputError("A command can be the reader or the judge, but it cannot embed.")
        command_line(model)

    def complete(self, payer: Payer, model: str, prompt: str, max_tokens: int) -> Exchange[Completion]:
        def attempt() -> Exchange[Completion]:
            with self.meter.attempt(payer, model, len(prompt.encode(errors="replace")), max_tokens) as bill:
                began = time.perf_counter()
                raw = _run(model, prompt, self.timeout_s, self.stop, self.scrub)
                seconds = time.perf_counter() - began
                bill.charge(estimate_tokens(prompt), estimate_tokens(raw), estimated=True)
                return Exchange(Completion(raw, strip_thinking(raw)), {}, bill, seconds)

        return self.gate.call(attempt, payer.clock)

    def chat(self, payer: Payer, request: Json) -> Exchange[Completion]:
        raise CallFailed("A command can be the reader or the judge, but not a memory system's model.")


def command_line(model: str) -> list[str]:
    """The program's path and its arguments. Quotes group words; a backslash is an ordinary character."""
    lexer = shlex.shlex(model.removeprefix(COMMAND_MODEL), posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        words = list(lexer)
    except ValueError:
        raise InputError("The model's command has a quotation mark that is never closed.") from None
    if not words:
        raise InputError(f"The model names no program. Write {COMMAND_MODEL}PROGRAM ARGS.")
    program = shutil.which(words[0])
    if program is None:
        raise InputError(
            f"Cannot find a program called {words[0]}. Put it on PATH, or give its path in quotes."
        )
    return [program, *words[1:]]


def _run(model: str, prompt: str, timeout_s: float, stop: threading.Event, scrub: Scrubber) -> str:
    # Files, not pipes: a child of the program that outlives it would hold a pipe open.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        stdin.write(prompt.encode(errors="replace"))
        stdin.seek(0)
        try:
            words = command_line(model)
            process = subprocess.Popen(words, stdin=stdin, stdout=out, stderr=err)
        except (InputError, OSError) as error:
            raise KeyRejected(f"The model's command cannot start: {clipped(str(error), scrub)}") from None
        try:
            deadline = time.monotonic() + timeout_s
            while process.poll() is None:
                raise_if_stopped(stop)
                if time.monotonic() > deadline:
                    raise CallFailed(
                        f"{words[0]} gave no reply in {timeout_s:g} s. MEMBENCH_TIMEOUT sets the limit."
                    )
                with suppress(subprocess.TimeoutExpired):
                    process.wait(STOP_POLL_S)
        finally:
            if process.poll() is None:
                kill_tree(process)
        if process.returncode:
            raise_if_stopped(stop)  # Ctrl-C reaches the program too.
            last_lines = " ".join((_read(err) or _read(out)).splitlines()[-_STDERR_LINES:])
            raise CallFailed(
                f"{words[0]} exited with status {process.returncode}: {clipped(last_lines, scrub)}"
            )
        return scrub.content(_read(out))


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
