"""The hint for a missing extra fits the installation that prints it."""

import shlex
import sys

import pytest

from membench import extras

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hints are read as a POSIX shell would.")


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path.resolve() / "mon café"
    (root / ".tools/bin").mkdir(parents=True)
    monkeypatch.setattr(extras, "_ROOT", root)
    monkeypatch.setenv("PATH", "")
    return root


def command():
    return shlex.split(extras.install_hint("graphiti-core", "graphiti").partition(": ")[2])


def test_a_clone_is_synced_by_the_uv_that_make_installed(root, monkeypatch):
    (root / "uv.lock").touch()
    uv = root / ".tools/bin/uv"
    uv.touch(0o755)
    monkeypatch.setattr(sys, "prefix", str(root / ".venv"))
    assert command() == [str(uv), "sync", "--project", str(root), "--inexact", "--extra", "graphiti"]


@pytest.mark.parametrize(
    ("has_pip", "installer"),
    [
        (True, [sys.executable, "-m", "pip", "install"]),
        (False, ["uv", "pip", "install", "--python", sys.executable]),
    ],
)
def test_an_installed_copy_needs_no_clone(root, monkeypatch, has_pip, installer):
    monkeypatch.setattr(extras, "find_spec", lambda name: has_pip)
    *start, requirement = command()
    assert start == installer
    assert requirement.startswith("graphiti-core[kuzu]>=")
