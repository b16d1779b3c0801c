"""Starts the `membench` command, also as `python -m membench`, so that Ctrl-C never shows a traceback."""

import os
import signal
import sys
from contextlib import nullcontext
from typing import NoReturn

_INTERRUPTED = 130


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> NoReturn:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def report_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt):  # In a finaliser, which would swallow it.
            os._exit(_INTERRUPTED)
        sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = report_unraisable
    try:
        from membench.jobs.spawning import head_start

        with head_start() if sys.argv[1:2] == ["run"] else nullcontext():
            from membench.cli.main import main as run_command

            run_command()
    except (KeyboardInterrupt, Exception):
        if not interrupted:  # Otherwise any error is the interrupt, which an import may have wrapped.
            raise
        sys.exit(_INTERRUPTED)


if __name__ == "__main__":
    main()
