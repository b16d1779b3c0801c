"""Every adapter passes the one suite, and the suite catches what it is meant to."""

import re
from pathlib import Path

import pytest

from membench.adapters.registry import BUILT_IN
from membench.audit.checks.common import NotVerified
from membench.audit.probes import ProbeFailed
from tests.support import tools
from tests.support.conformance import assert_conforms
from tests.support.flawed import flawed
from tests.support.serving import serving
from tests.support.vendors import STAND_INS

pytestmark = pytest.mark.slow
SELF_CONTAINED = ["bm25", "word-overlap", "recent", "no-memory", "refuse", "full-context", "oracle"]
PRESETS = ["lwc", "statefulmemory"]


@pytest.mark.parametrize("spec", [*SELF_CONTAINED, flawed("Sound")], ids=lambda spec: spec.split(":")[-1])
def test_conforms(spec):
    assert assert_conforms(spec) == []


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_conforms_with_its_stand_in(name, tmp_path, monkeypatch):
    tools.install(name, tmp_path / "bin", monkeypatch)
    assert_conforms(name)


def test_http_conforms():
    with serving() as url:
        assert assert_conforms(f"http:url={url}") == []


def test_no_built_in_adapter_escapes_the_suite():
    sources = [path.read_text(encoding="utf-8") for path in Path(__file__).parent.rglob("test_*.py")]
    by_name = {name for text in sources for name in re.findall(r'assert_conforms\(f?"([\w-]+)', text)}
    assert set(BUILT_IN) - {*SELF_CONTAINED, *PRESETS, *STAND_INS, *by_name} == set()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("Leaky", "Cases would mix"),
        ("Dateless", "14 March 2021 came back as"),
        ("DatedOnArrival", "dated 2026-01-05"),
        ("Speakerless", "What Marisol said came back as"),
        ("Forgetful", "did not return 'Quillon'"),
        ("Greedy", "Asked for 1, it returned 5"),
        ("Hoarding", "still be found after delete"),
        ("Eavesdropping", "earlier question reached a later one"),
        ("Misattributing", "which did not state it"),
        ("Overwriting", "second load erased the first"),
    ],
)
def test_catches(name, complaint):
    with pytest.raises((ProbeFailed, NotVerified), match=complaint):
        assert_conforms(flawed(name), patience_s=0)


def test_catches_slow_indexing():
    with pytest.raises(ProbeFailed, match="must not return until its sessions can be searched"):
        assert_conforms(flawed("SlowIndexing"), patience_s=60)
