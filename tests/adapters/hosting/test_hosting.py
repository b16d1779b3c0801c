"""What a system can do from a process of its own."""

import json
import os
import threading
import venv
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import membench
from membench.adapters.registry import BUILT_IN, require_no_local_code
from membench.engine.case.memory import LiveMemory, new_namespace
from membench.errors import CallFailed, InputError
from membench.models.gateway import Gateway
from membench.settings import load_settings
from tests.support.adapters import session, system_of
from tests.support.engine import MODEL, card_of, resume_here, run_here
from tests.support.fragile import fragile, pids, users

pytestmark = pytest.mark.slow
ACME = """
from membench.adapters.protocol import AdapterInfo, Traits
class Acme:
    name, info, traits = "acme", AdapterInfo("Acme", "", sdk="acme"), Traits()
    def check(self, settings, models): import only_here
    def load_sessions(self, sessions): import only_here
    def search(self, query): return []
"""


@pytest.fixture(scope="module")
def bare_environment(tmp_path_factory):
    """It has neither membench nor its dependencies, but one package of its own."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=os.name == "posix")
    [packages] = folder.rglob("site-packages")
    (packages / "only_here.py").write_text("", encoding="utf-8")
    (packages / "acme-7.1.dist-info").mkdir()
    (packages / "acme-7.1.dist-info/METADATA").write_text("Name: acme\nVersion: 7.1\n", encoding="utf-8")
    return folder


def test_one_process_serves_every_case_and_its_usage_is_recorded():
    card = card_of(run_here("bm25", fragile("Greedy"), workers=1, **users(2)))
    assert len(set(pids("load") + pids("search")) - {os.getpid()}) == 1
    greedy, bm25 = card.system("fragile"), card.system("bm25")
    assert 150 < greedy.peak_memory_mb < 250
    assert greedy.cpu_s >= 0.6
    assert (greedy.process_deaths, bm25.peak_memory_mb, bm25.cpu_s) == (0, None, None)


def test_the_whole_context_works_in_an_environment_without_membench(bare_environment, model_server):
    spec = fragile("Curious", f"python={bare_environment}")
    card = card_of(run_here(spec, answer_model=MODEL, **users(1)))
    assert json.loads(card.questions[0].answer) == {
        **{"rejected": "Unreadable", "parsed": True, "retrier": [["json", "not"], 3], "vectors": 2},
        **{"proxy": True, "key": len(model_server.key), "url": model_server.url, "workspace": True},
        **{"halted": None, "prefix": str(bare_environment)},
    }
    [system] = card.systems
    assert (system.warnings, system.usage["answer"].calls) == (["Careful."], 3)
    assert system.options == {"python": bare_environment.name}  # A scorecard holds no folder.


def test_another_environment_offers_its_own_packages_and_none_of_ours(bare_environment):
    Path("mine.py").write_text("import only_here\nimport pydantic", encoding="utf-8")
    with pytest.raises(InputError, match=r"line 2.*pydantic"):
        system_of(f"mine.py:Mine:python={bare_environment}")
    with pytest.raises(InputError, match="no Python at absent"):
        system_of("mine.py:Mine:python=absent")


def test_a_built_in_adapter_can_have_its_sdk_elsewhere(bare_environment, monkeypatch):
    [packages] = bare_environment.rglob("site-packages")
    (packages / "acme_adapter.py").write_text(ACME, encoding="utf-8")
    Path("acme_adapter.py").write_text(ACME, encoding="utf-8")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(BUILT_IN, "acme", "acme_adapter:Acme")
    monkeypatch.setattr("membench.adapters.registry._PACKAGE", "")
    with pytest.raises(InputError, match="needs the package acme"):
        system_of("acme")
    [system] = card_of(run_here(f"acme:python={bare_environment}", **users(1))).systems
    assert (system.sdk_version, system.counts.wrong) == ("7.1", 1)


def test_only_the_terminal_may_name_a_python():
    with pytest.raises(InputError, match="option python of zep"):
        require_no_local_code(membench.RunSpec(benchmark="demo", adapters=["zep:python=other"]))


@pytest.mark.parametrize(
    "start",
    [
        "class Mine:\n def __init__(self, python=0): ...",
        "class Base:\n def __init__(self, python=0): ...\nclass Mine(Base):",
        "import dataclasses\n@dataclasses.dataclass\nclass Mine:\n python: int = 0",
    ],
    ids=["own", "inherited", "field"],
)
def test_a_class_keeps_its_own_option_called_python(start):
    source = f"{start}\n load_sessions = search = print"
    Path("mine.py").write_text(source, encoding="utf-8")
    assert system_of("mine.py:Mine:python=3").options == {"python": 3}


def test_python_names_the_interpreter_of_a_class_that_takes_any_keyword(bare_environment):
    source = "import sys\nclass Mine:\n def __init__(self, prefix=sys.prefix, **options): ...\n"
    Path("mine.py").write_text(f"{source} load_sessions = search = print", encoding="utf-8")
    system = system_of(f"mine.py:Mine:python={bare_environment},colour=red")
    assert system.arguments == {"colour": "red"}
    assert system.options["prefix"] == str(bare_environment)


def test_a_class_can_use_every_method_of_the_settings():
    source = """class Mine:
    def open(self, context): self.said = context.settings.model_dump()["timeout_s"]
    def load_sessions(self, sessions): ...
    def answer(self, question): return self.said
    """
    Path("mine.py").write_text(source, encoding="utf-8")
    [question] = card_of(run_here("mine.py:Mine", **users(1))).questions
    assert question.answer == str(load_settings().timeout_s)


def test_an_async_class_forgets_and_is_searched_after_delete():
    def texts():
        return [hit.text for hit in memory.search(membench.Query("?"))[0]]

    settings = load_settings()
    with closing(system_of(fragile("Async"))) as system, Gateway(settings) as gateway:
        memory = LiveMemory(system, new_namespace(), gateway.client("a"), settings, lambda *_: None)
        memory.open(None)
        memory.load([session(1, None, "Ada: one"), session(2, None, "Ada: two")])
        with pytest.raises(CallFailed, match="SystemExit"):
            memory.search(membench.Query("exit"))
        assert (memory.offers("forget"), memory.offers("list_memories")) == (True, False)
        memory.forget(["s1"])
        assert texts() == ["two"]
        memory.delete()
        assert texts() == []
        memory.close(remove=True)
    assert len(pids("delete")) == 1


def test_a_thread_safe_async_class_is_called_concurrently():
    [system] = card_of(run_here(fragile("Concurrent"), workers=4, **users(1, 4))).systems
    assert system.counts.correct == 4


def test_the_python_api_takes_a_class_and_a_factory_of_the_script():
    class Mine:
        def __init__(self, most: int = 1):
            self.most = most

        def load_sessions(self, sessions):
            self.turns = sessions[0]["turns"]

        async def search(self, query):
            return [membench.Hit(turn["text"], [turn["id"]]) for turn in self.turns[: self.most]]

    adapters = [
        Mine,
        {"adapter": lambda: Mine(0), "label": "empty"},
        {"adapter": partial(Mine, most=0), "options": {"most": 2}, "label": "two"},
    ]
    card = membench.run(membench.RunSpec(adapters=adapters, **users(2)))
    assert {system.name: system.counts.correct for system in card.systems} == {
        "Mine": 2,
        "empty": 0,
        "two": 2,
    }


def test_what_a_script_cannot_do_is_explained():
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent"):
        membench.run(membench.RunSpec(benchmark="demo", adapters=[lambda: lock]))

    class Broken:
        def load_sessions(self, sessions): ...

        def search(self, query):
            return None

    with pytest.raises(InputError, match="defined in a script or notebook"):
        resume_here(run_here(Broken, **users(1)))
