"""Runs a local program as a model: the prompt on standard input, the reply on standard output."""

import shlex
import shutil
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from membench.errors import CallFailed, InputError, KeyRejected
from membench.model_config import COMMAND_MODEL
from membench.models.processes import run_program
from membench.models.providers.protocol import Exchange, Json
from membench.models.providers.replies import Completion, strip_thinking
from membench.models.retries.faults import clipped
from membench.models.retries.retrier import EndpointRetrier
from membench.models.spending.meter import Meter, Payer
from membench.models.tokens import estimate_tokens
from membench.redaction import Scrubber
from membench.settings import EndpointRole

_STDERR_LINES = 3
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh", ".ps1", ".rb", ".jar")


@dataclass(frozen=True)
class CommandProvider:
    retrier: EndpointRetrier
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
            with self.meter.attempt(payer, model, len(prompt.encode(errors="replace")), max_tokens) as charge:
                began = time.perf_counter()
                raw = _run(model, prompt, self.timeout_s, self.stop, self.scrub)
                seconds = time.perf_counter() - began
                charge.record(estimate_tokens(prompt), estimate_tokens(raw), estimated=True)
                return Exchange(Completion(raw, strip_thinking(raw)), {}, charge, seconds)

        return self.retrier.call(attempt, payer.clock)

    def chat(self, payer: Payer, request: Json) -> Exchange[Completion]:
        raise CallFailed("A command can be the reader or the judge, but not a memory system's model.")


def command_line(model: str) -> list[str]:
    """Split a command model into a program and its arguments. A backslash escapes nothing."""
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


def program_version(model: str) -> str:
    """Return the sizes and dates of a program and its scripts, so that an edit empties its cache."""
    stamps = []
    with suppress(InputError):  # Running it will say what is wrong.
        program, *arguments = command_line(model)
        for file in [program, *(word for word in arguments if word.endswith(_SCRIPTS))]:
            with suppress(OSError):
                status = Path(file).stat()
                stamps.append(f"{status.st_size}@{status.st_mtime_ns}")
    return " ".join(stamps)


def _run(model: str, prompt: str, timeout_s: float, stop: threading.Event, scrub: Scrubber) -> str:
    try:
        words = command_line(model)
        result = run_program(words, prompt, timeout_s=timeout_s, stop=stop)
    except (InputError, OSError, ValueError) as error:
        raise KeyRejected(f"The model's command cannot start: {clipped(str(error), scrub)}") from None
    except subprocess.TimeoutExpired:
        raise CallFailed(
            f"{words[0]} gave no reply in {timeout_s:g} s. MEMBENCH_TIMEOUT sets the limit."
        ) from None
    if result.returncode:
        last_lines = " ".join((result.stderr.strip() or result.stdout.strip()).splitlines()[-_STDERR_LINES:])
        raise CallFailed(f"{words[0]} exited with status {result.returncode}: {clipped(last_lines, scrub)}")
    return scrub.content(result.stdout.replace("\r\n", "\n").strip())
