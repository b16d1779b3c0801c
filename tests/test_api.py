import subprocess
import sys

import pytest

import membench

pytestmark = pytest.mark.slow


def test_the_public_names_are_these_and_no_more():
    assert sorted(membench.__all__) == [
        *("Context", "Hit", "InputError", "MembenchError", "Query", "RunSpec", "Scorecard", "Session"),
        *("Turn", "__version__", "gate", "load_scorecard", "run"),
    ]
    assert all(getattr(membench, name) for name in membench.__all__)
    assert not hasattr(membench, "Report")


def test_a_spec_runs_and_its_scorecard_loads_again(tmp_path):
    card = membench.run(membench.RunSpec(benchmark="demo", adapters=["bm25", "oracle"], limit=8))
    assert (card.run.state, len(card.questions)) == ("finished", 16)
    assert card.system("oracle").metrics["recall_at_k"].value == 1
    (tmp_path / "card.json").write_text(card.model_dump_json(), encoding="utf-8")
    assert membench.load_scorecard(tmp_path / "card.json") == card


def test_bad_input_raises_input_error():
    with pytest.raises(membench.InputError, match="nonesuch"):
        membench.run(membench.RunSpec(benchmark="demo", adapters=["nonesuch"]))


def test_the_package_and_its_command_line_import_nothing_heavy():
    heavy = {"numpy", "openai", "pydantic", "sqlalchemy", "streamlit"}
    program = f"import sys, membench.cli.main; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
