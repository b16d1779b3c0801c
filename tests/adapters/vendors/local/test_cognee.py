"""Cognee with a scripted model. `docs/adapters.md` says how to make its environment."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import membench
from membench.errors import InputError
from tests.support.adapters import system_of
from tests.support.audits import assert_passes_smallest_audit
from tests.support.cli import scorecard_of
from tests.support.conformance import assert_conforms
from tests.support.extraction import extracting_reply
from tests.support.model_server import Raw

PYTHON = os.environ.get("MEMBENCH_TEST_COGNEE")
MODEL = "gpt-4o-mini"
RUN = ("--benchmark=demo", "--limit=2", f"--adapter=cognee:python={PYTHON}", f"--answer-model={MODEL}")
real = pytest.mark.skipif(not PYTHON, reason="Set MEMBENCH_TEST_COGNEE to a Python with cognee.")
pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def models(model_server, monkeypatch):
    monkeypatch.setenv("MEMBENCH_START_TIMEOUT", "600")
    model_server.reply = extracting_reply
    return model_server


def cognee_in(scorecard):
    return next(system for system in scorecard["systems"] if system["adapter"] == "cognee")


def test_without_its_environment_it_says_how_to_make_one():
    with pytest.raises(InputError, match=r"uv pip install --python cognee-env cognee==.*cognee:python="):
        system_of("cognee")


def test_it_is_imported_with_the_standard_library_alone():
    code = "from membench.adapters.vendors.cognee.adapter import Cognee; Cognee()"
    subprocess.run([sys.executable, "-S", "-c", code], cwd=Path(membench.__file__).parents[1], check=True)


@real
def test_conforms(models):
    assert_conforms(f"cognee:python={PYTHON}", model=MODEL)


@real
def test_fails_only_the_audits_erase_check(models):
    assert_passes_smallest_audit(f"cognee:python={PYTHON}", f"--answer-model={MODEL}", but="erase")
    [system] = json.loads(Path("audit.json").read_bytes())["systems"]
    assert "system/databases/cognee_db" in system["checks"]["erase"]["in_files"]


@real
def test_a_run_is_metered_and_ignores_the_users_own_cognee_settings(models, monkeypatch, tmp_path):
    monkeypatch.setenv("DB_PATH", str(tmp_path / "mine"))
    Path(".env").write_text(f"SYSTEM_ROOT_DIRECTORY={tmp_path / 'mine'}\n", encoding="utf-8")
    system = cognee_in(scorecard_of(*RUN))
    assert system["counts"]["correct"] + system["counts"]["wrong"] == 2
    assert system["sdk_version"]
    assert system["cost_usd"] > system["usage"]["ingest"]["cost_usd"] > 0
    assert not (tmp_path / "mine").exists()


@real
def test_a_refused_model_call_is_an_error(models):
    refusal = Raw(400, {"error": {"message": "Refused."}})
    models.fault = lambda call: refusal if call.body.get("response_format") else None
    counts = cognee_in(scorecard_of(*RUN, expect=None))["counts"]
    assert counts["correct"] + counts["wrong"] == 0
