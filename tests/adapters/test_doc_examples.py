"""The examples in docs/your-own-adapter.md, run from the page itself."""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from membench.adapters.registry import BUILT_IN
from tests.conftest import ROOT
from tests.support import tools
from tests.support.adapters import system_of
from tests.support.cli import membench_here
from tests.support.conformance import assert_conforms
from tests.support.engine import MODEL, card_of, database, get_run, run_here
from tests.support.mappings import PAGE, assert_forgets_and_deletes, example, written

pytestmark = pytest.mark.slow


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def block(language, holding):
    [found] = [text for text in blocks(language) if holding in text]
    return found


@pytest.fixture(autouse=True)
def files(home):
    home.mkdir()
    classes = example("my_memory.py") + block("python", "class LastWord")
    for folder in (Path(), home):
        (folder / "my_memory.py").write_text(classes, encoding="utf-8")
        (folder / "notes.toml").write_text(block("toml", "NOTES_HOME"), encoding="utf-8")


def test_every_example_is_under_twenty_lines():
    assert max(len(text.splitlines()) for text in blocks("(?:python|toml)")) < 20


def test_the_class_conforms():
    assert assert_conforms("my_memory.py:MyMemory") == []


def test_the_script_races_its_own_objects():
    script = written("race.py", example("race.py"))
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    recall = ast.literal_eval(printed)
    assert recall["mine"] > recall["unstemmed"] > 0.4


def test_the_template_conforms_and_overwrites_nothing():
    membench_here("template", "--adapter", "--output", "start.py")
    assert assert_conforms("start.py:MyMemory") == []
    assert_forgets_and_deletes("start.py:MyMemory", shared=Path.cwd())
    membench_here("template", "--adapter", "--output", "start.py", expect=2)


def test_the_commands_work():
    for line in "".join(blocks("sh")).splitlines():
        membench_here(*shlex.split(line)[1:])
    systems = {system.name: system for system in card_of(get_run(database(), "latest")).systems}
    assert (systems["mine"].options, systems["unstemmed"].options) == ({"stem": True}, {"stem": False})
    assert all(systems[name].metrics["recall_at_k"].value > 0.4 for name in ("mine", "unstemmed"))


def test_the_smallest_class_answers_itself(model_server):
    card = card_of(run_here("my_memory.py:LastWord", answer_model=MODEL, limit=3))
    [system] = [system for system in card.systems if system.name == "last-word"]
    assert system.answers_itself
    assert system.counts.correct + system.counts.wrong == 3


def test_the_config_conforms(tmp_path, monkeypatch):
    tools.install("notes", tmp_path / "bin", monkeypatch)
    assert system_of("command:config=notes.toml").sdk_version == "notes 0.0"
    assert assert_conforms("command:config=notes.toml") == []


def test_the_named_entries_resolve_from_any_folder(home):
    (home / "adapters.toml").write_text(block("toml", "command:config"), encoding="utf-8")
    for name in ("my_memory.py", "notes.toml"):
        Path(name).unlink()
    assert system_of("mine").options == {"stem": False}
    assert system_of("notes").adapter == "command"


def test_the_catalogue_page_has_a_row_for_every_adapter():
    page = (ROOT / "docs" / "adapters.md").read_text(encoding="utf-8")
    assert [name for name in BUILT_IN if not re.search(rf"^\|[^|]*`{name}`", page, re.MULTILINE)] == []
