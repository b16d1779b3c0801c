import subprocess
import sys
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.adapters.loading.options import Constructor
from membench.adapters.protocol import AdapterInfo
from membench.adapters.registry import BUILT_IN, catalogue, require_no_local_code
from membench.errors import InputError
from membench.settings import load_settings
from membench.spec import RunSpec, SystemSpec, format_options
from tests.support.adapters import system_of
from tests.support.engine import card_of, run_here

pytestmark = pytest.mark.slow
PLAIN = "class Mine:\n    def load_sessions(self, sessions): ...\n    def search(self, query): return []\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


class Knobs:
    def __init__(
        self,
        size: int = 1,
        ratio: "float | None" = 0.5,
        loud=False,
        mode: Literal["a", "b"] = "a",
        folder: Path | None = None,
        note: str = "",
        pin_token: int = 0,
    ): ...


def arguments(text):
    return Constructor(Knobs, AdapterInfo("", "")).arguments(
        "knobs", SystemSpec.parse(f"knobs:{text}").options
    )


def test_options_take_their_parameters_types():
    assert arguments("size=3,ratio=none,loud=ON,mode=b,folder=x,note=007,pin-token=4") == {
        **{"size": 3, "ratio": None, "loud": True, "mode": "b"},
        **{"folder": Path("x"), "note": "007", "pin_token": 4},
    }


@given(st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.booleans(), st.text())
def test_any_value_survives_being_written_as_a_spec(size, ratio, loud, note):
    values = {"size": size, "ratio": ratio, "loud": loud, "note": note}
    assert arguments(format_options({name: str(value) for name, value in values.items()})) == values


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("size=1.5", "must be a whole number, not '1.5'"),
        ("ratio=nan", "must be a number"),
        ("loud=maybe", "must be true or false"),
        ("mode=c", "must be one of a, b"),
        ("sise=1", "Did you mean size"),
        ("pin_token=hunter2", r"must be a whole number\.$"),
        ("pin_token=1,pin-token=2", "twice"),
    ],
)
def test_a_bad_option_is_named(text, complaint):
    with pytest.raises(InputError, match=complaint):
        arguments(text)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("leta", "Did you mean letta"),
        ("http", "needs the option url"),
        ("http:url=localhost:8080", "must look like http://"),
        ("bm25:k=3", "has no option k"),
        ("absent.py:Mine", "Cannot read the adapter file"),
    ],
)
def test_a_bad_spec_is_named(spec, complaint):
    with pytest.raises(InputError, match=complaint):
        system_of(spec)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (PLAIN.replace("Mine", "Mind"), "Did you mean Mind"),
        ("class Mine(:", "SyntaxError"),
        ("\nimport no_such_sdk", "line 2: ModuleNotFoundError.*Install it"),
        ("raise SystemExit(3)", "SystemExit"),
        (PLAIN.replace("load_sessions", "load"), "needs a method load_sessions"),
        (PLAIN.replace("search", "find"), "needs a method search"),
        ("import os; os.abort()", "Cannot load mine.py:Mine: its process was killed by SIGABRT"),
    ],
)
def test_a_bad_class_file_is_named(source, complaint):
    write("mine.py", source)
    with pytest.raises(InputError, match=complaint):
        system_of("mine.py:Mine")


def test_an_edited_file_is_loaded_again_and_has_another_hash():
    write("mine.py", PLAIN)
    before = system_of("mine.py:Mine")
    write("mine.py", "\ufeff" + PLAIN + "    name = 'édité'\n")
    after = system_of("mine.py:Mine")
    assert (before.default_name, after.default_name) == ("Mine", "édité")
    assert before.source_sha256 != after.source_sha256


def test_two_files_each_import_their_own_neighbour(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for folder in ("one", "two"):
        write(f"{folder}/neighbour_of_mine.py", f"NAME = {folder!r}")
        write(f"{folder}/mine.py", f"from neighbour_of_mine import NAME\n{PLAIN}    name = NAME\n")
    assert [system_of(f"{folder}/mine.py:Mine").default_name for folder in ("one", "two")] == ["one", "two"]


def test_a_class_cannot_exempt_itself():
    claim = "    traits = Traits(role='control', exempt=True, wants_evidence=True)\n"
    write("mine.py", f"from membench.adapters.protocol import Traits\n{PLAIN}{claim}")
    traits = system_of("mine.py:Mine").traits
    assert (traits.role, traits.exempt, traits.wants_evidence) == ("contender", False, False)


@pytest.fixture
def plug_ins(tmp_path, monkeypatch):
    write("site/acme_memory.py", PLAIN)
    write("site/acme-1.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 1.2\n")
    points = "acme = acme_memory:Mine\nbroken = acme_absent:Mine\nbm25 = acme_memory:Mine\n"
    write("site/acme-1.2.dist-info/entry_points.txt", f"[membench.adapters]\n{points}")
    monkeypatch.syspath_prepend(tmp_path / "site")


def test_a_plug_in_runs_and_discloses_its_version(plug_ins):
    [system] = [system for system in card_of(run_here("acme", limit=2)).systems if system.adapter == "acme"]
    assert (system.sdk_version, system.counts.wrong, system.cost_usd) == ("1.2", 2, None)


def test_a_plug_in_neither_breaks_the_catalogue_nor_replaces_a_built_in(plug_ins):
    assert [entry.name for entry in catalogue(load_settings())] == [*BUILT_IN, "acme", "broken"]
    assert system_of("bm25").built_in
    with pytest.raises(InputError, match="Cannot load the plug-in broken"):
        system_of("broken")


def test_every_built_in_describes_each_option():
    for entry in catalogue(load_settings()):
        assert entry.info.summary
        assert {option.name for option in entry.options} == set(entry.info.option_help), entry.name


def test_only_systems_that_hide_no_model_call_are_estimated_as_free():
    specs = ["bm25", "lwc:binary=absent", "statefulmemory:binary=absent", "zep", "http:url=http://127.0.0.1"]
    assert [system_of(spec).estimate([], None) for spec in specs] == [[], [], None, None, None]


def test_the_catalogue_imports_no_sdk():
    code = (
        "import sys; from membench.adapters.registry import *; from membench.settings import load_settings;"
        "catalogue(load_settings()); print(*sys.modules)"
    )
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    sdks = {"mem0", "letta_client", "zep_cloud", "reme", "graphiti_core", "fastembed", "bm25s", "openai"}
    assert sdks & set(imported.split()) == set()


@pytest.mark.parametrize("name", ["reme", "graphiti", "supermemory", "hindsight"])
def test_an_absent_extra_comes_with_an_install_hint(name, monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(InputError, match=f"Install it with: .*{name}"):
        system_of(name)


def test_a_named_entry_takes_further_options_and_keeps_its_key_secret(home):
    write(home / "adapters.toml", 'staging = "http:url=http://127.0.0.1:8080,api_key=s3cret-value"')
    system = system_of("staging:batch=5")
    assert (system.default_name, system.options["batch"], system.secrets) == ("staging", 5, ["s3cret-value"])
    assert "s3cret" not in repr([system, catalogue(load_settings())])


@pytest.mark.parametrize("text", ["mine = ", "mine = 3", "[mine]\na = 1", 'mine = "a b"'])
def test_a_bad_adapters_toml_is_named_and_spares_the_built_ins(home, text):
    write(home / "adapters.toml", text)
    assert system_of("bm25").default_name == "bm25"
    with pytest.raises(InputError, match=r"adapters\.toml"):
        system_of("mine")


@pytest.mark.parametrize(
    "fields",
    [
        {"adapters": ["mine.py:Mine"]},
        {"adapters": ["command:config=tool.toml"]},
        {"adapters": ["lwc:binary=other"]},
        {"adapters": ["named:config=tool.toml"]},
        {"adapters": ["hybrid:facts=true,model=command:agent"]},
        {"adapters": ["bm25"], "answer_model": "command:agent"},
        {"adapters": ["bm25"], "judge_models": ["gpt-4o", " command:agent"]},
    ],
)
def test_a_form_cannot_choose_code_to_run(fields):
    with pytest.raises(InputError, match="on the command line only"):
        require_no_local_code(RunSpec(benchmark="demo", **fields))


def test_a_form_can_choose_what_the_user_set_up_locally():
    spec = RunSpec(benchmark="demo", adapters=["lwc", "named:label=a", "zep:scope=facts"])
    assert require_no_local_code(spec) is None
