"""The calls that LongMemEval-V2's harness makes, in its order."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from membench.engine import v2_plugin
from membench.engine.v2_plugin import AdapterMemory
from membench.errors import InputError
from tests.support.samples import V2_TRAJECTORIES
from tests.support.spy import spy_spec


def filled(adapter, **params):
    memory = AdapterMemory({"adapter": adapter, **params})
    for trajectory in V2_TRAJECTORIES:
        memory.insert(trajectory)
    return memory


def test_a_saved_memory_answers_as_the_built_one_does(tmp_path, home):
    built, loaded = filled("bm25", k=1), AdapterMemory({"adapter": "bm25", "k": 1})
    built._save_backend(tmp_path)
    loaded._load_backend(tmp_path)
    (item,) = built.query("Is there a checkout button?")
    assert item["type"] == "text" and "Checkout" in item["value"]
    assert loaded.query("Is there a checkout button?") == [item]
    built.close()
    loaded.close()
    assert not list(home.glob("workspaces/*"))


def test_the_gold_in_the_query_context_never_reaches_the_adapter():
    memory = filled(spy_spec("spy"))
    memory.set_query_context(question_id="q", question_item={"answer": "GOLD"})
    assert memory.get_query_context() == {} and memory.query("Which tabs?")
    memory.close()
    (log,) = (path.read_text(encoding="utf-8") for path in Path("spy").iterdir())
    assert "GOLD" not in log and log.count('["load_sessions"') == 1


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({}, "No adapter given"),
        ({"adapter": "oracle"}, "needs evidence"),
        ({"adapter": "bm25", "k": 0}, "Bad k"),
    ],
)
def test_bad_parameters_are_named(params, cause):
    with pytest.raises(InputError, match=cause):
        AdapterMemory(params)


def test_it_registers_as_a_subclass_of_the_harnesss_memory(monkeypatch):
    registered = []
    harness = SimpleNamespace(Memory=type("Memory", (), {}), register_memory=registered.append)
    monkeypatch.setitem(sys.modules, "memory_modules.memory", harness)
    v2_plugin.register()
    assert issubclass(registered[0], harness.Memory) and registered[0].memory_type == "membench"


def test_outside_a_clone_it_says_where_to_run(capsys):
    assert v2_plugin.main() == 2
    assert "Run this in a clone" in capsys.readouterr().err
