"""Runs the real `membench` command, in a process of its own or in the test's."""

import json
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from membench.cli.main import app

COMMAND = [sys.executable, "-m", "membench"]


def membench(*arguments, expect=0, **options):
    """Assert the exit status, unless `expect` is None, and that no traceback was shown."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False, **options
    )
    assert expect is None or done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def membench_here(*arguments, expect=0, typed=None):
    """The same in this process, which spares the seconds that the command and its worker take to start."""
    done = CliRunner().invoke(app, list(map(str, arguments)), input=typed, catch_exceptions=False)
    assert expect is None or done.exit_code == expect, done.output
    return done


def scorecard_of(*arguments, expect=0):
    """`membench run` with these arguments, and its scorecard as plain JSON."""
    path = Path("scorecard.json")
    membench_here("run", *arguments, "--save-scorecard", path, "-q", expect=expect)
    return json.loads(path.read_text(encoding="utf-8"))
