"""The real release behind mem0ai/mem0#3928, whose `delete_all` removes every user, fails `neighbours`.

Install it in an environment of its own: uv pip install --exclude-newer 2026-01-21 mem0ai==1.0.2
"""

import json
import os
from pathlib import Path

import pytest

from tests.support import old_mem0
from tests.support.cli import membench

PYTHON = os.environ.get("MEMBENCH_TEST_OLD_MEM0")
pytestmark = pytest.mark.skipif(
    not PYTHON, reason="Set MEMBENCH_TEST_OLD_MEM0 to a Python with mem0ai 1.0.2."
)


def test_deleting_one_user_takes_the_others(model_server):
    membench(
        *("audit", f"--adapter={old_mem0.__file__}:OldMem0:python={PYTHON}", "--patience=1"),
        *("--check=neighbours", "--save-audit=audit.json"),
        expect=1,
    )
    [system] = json.loads(Path("audit.json").read_text(encoding="utf-8"))["systems"]
    checks = system["checks"]
    assert (checks["neighbours"]["result"], checks["neighbours"]["lost"]) == ("fail", 8)
