"""Deeply nested files, and Ctrl-C before a command is under way, end without a traceback."""

import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from membench.cli.main import app
from membench.errors import InputError
from tests.support.adapters import system_of

DEEP = "[" * 100_000 + "]" * 100_000
INTERRUPTED_AT_IMPORT = """
import runpy, signal, sys

signal.signal(signal.SIGINT, signal.default_int_handler)
module, manner = sys.argv[1:]

class Finalised:
    def __del__(self): signal.raise_signal(signal.SIGINT)

class Interrupter:
    def find_spec(self, name, *_):
        if name != module:
            return
        if manner == "finaliser":
            Finalised()
            return
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt as error:
            raise (RuntimeError("wrapped") if manner == "wrapped" else error)

sys.meta_path.insert(0, Interrupter())
sys.argv[1:] = ["runs"]
runpy.run_module("membench", run_name="__main__")
"""


@pytest.mark.parametrize(
    "text",
    [f'{{"limit": {DEEP}}}', f"limit = {DEEP}", "[eval_only" + ".a" * 2000 + "]"],
    ids=["json", "toml", "dotted"],
)
def test_a_deeply_nested_config_is_named(text):
    Path("deep.conf").write_text(text, encoding="utf-8")
    result = CliRunner().invoke(app, ["run", "--config", "deep.conf"])
    assert result.exit_code == 2
    assert "deep.conf" in result.output
    assert "nested" in result.output


@pytest.mark.parametrize("spec", ["mine", "command:config=home/adapters.toml"])
def test_so_is_a_deeply_nested_adapter_file(spec):
    Path("home").mkdir(exist_ok=True)
    Path("home/adapters.toml").write_text(f"mine = {DEEP}", encoding="utf-8")
    with pytest.raises(InputError, match=r"adapters\.toml is nested too deeply"):
        system_of(spec)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "manner"),
    [("membench.records", "plain"), ("typer", "finaliser"), ("typer", "wrapped"), ("pydantic", "wrapped")],
)
def test_ctrl_c_during_an_import_ends_quietly(module, manner):
    command = [sys.executable, "-c", INTERRUPTED_AT_IMPORT, module, manner]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert (done.returncode, done.stderr.strip()) == (130, "")
