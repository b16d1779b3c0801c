import base64
import json
import os
from pathlib import Path

import pytest

from membench.benchmarks import custom
from membench.cli.outputs import check_outputs
from membench.errors import InputError
from membench.reports.compare.sources import open_source
from membench.reports.folders import FolderHider
from membench.reports.render.exports import FORMATS, export_bytes, write_text
from tests.support.cli import membench_here
from tests.support.drafts import write_logs
from tests.support.model_server import Raw
from tests.support.runs import store_run
from tests.support.serving import serving

RUN = ("run", "--benchmark", "custom", "--data")
ADAPTER = """
class Mine:
    def __init__(self, store=""):
        self.store = store

    def load_sessions(self, sessions):
        pass

    def search(self, query):
        raise OSError(f"Cannot open {self.store}")
"""


@pytest.fixture
def mine():
    (path := Path("mine.json")).write_bytes(custom.template("json"))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("in_config", [False, True])
def test_a_scorecard_never_replaces_the_data(mine, in_config):
    Path("run.toml").write_text('benchmark = "custom"\ndata = "mine.json"', encoding="utf-8")
    start = ("run", "--config", "run.toml") if in_config else (*RUN, mine)
    assert (
        "is an input" in membench_here(*start, "--adapter", "bm25", "--save-scorecard", mine, expect=2).stderr
    )
    assert mine.read_bytes() == custom.template("json")


@pytest.mark.parametrize(
    ("output", "inputs"),
    [
        ("save_scorecard", {"data": "."}),
        ("output", {"answers": Path("mine.json")}),
        ("junit", {"sources": ["latest", "./mine.json"]}),
        ("save_audit", {"adapters": ["http:url=http://127.0.0.1,config=mine.json"]}),
        ("markdown", {"judge_model": ["cmd:judge --rules mine.json"]}),
    ],
)
def test_no_spelling_of_an_input_is_an_output(mine, output, inputs):
    Path("soft.json").symlink_to(mine)
    Path("hard.json").hardlink_to(mine)
    Path("sub").mkdir()
    for spelling in (mine.absolute(), "sub/../mine.json", "missing/../mine.json", "soft.json", "hard.json"):
        with pytest.raises(InputError, match="is an input of this command"):
            check_outputs(inputs | {output: Path(spelling)})


def test_stored_runs_inputs_side_files_and_the_database_are_protected(mine, db):
    store_run(db, questions=2, spec={"data": str(mine.absolute())})
    for name in ("a.csv.disclosure.json", "a-k5.json", "earlier.json"):
        Path(name).touch()
    for arguments in (
        {"output": mine},
        {"output": db.path},
        {"source": "a.csv.disclosure.json", "output": Path("a.csv")},
        {"data": "a-k5.json", "save_scorecard": Path("a.json")},
    ):
        with pytest.raises(InputError, match="is not replaced"):
            check_outputs(arguments)
    check_outputs({"data": str(mine), "save_scorecard": Path("earlier.json")})


@pytest.mark.slow
@pytest.mark.parametrize("logs", ["logs.jsonl", "export"])
def test_no_later_output_replaces_the_logs_of_a_draft(logs):
    write_logs(people=2)
    Path("export").mkdir()
    file = Path("logs.jsonl").rename("export/logs.jsonl") if logs == "export" else Path(logs)
    before = file.read_bytes()
    for _ in range(2):
        membench_here("draft", "--logs", logs, "--output", "draft.jsonl", "--plant", 3)
    refused = membench_here(*RUN, "draft.jsonl", "--adapter", "bm25", "--save-scorecard", file, expect=2)
    assert "is an input of the draft job" in refused.stderr and file.read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes.")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_its_link(mine, mode):
    mine.chmod(mode)
    (link := Path("link.json")).symlink_to(mine)
    write_text(link, ["new"])
    assert (mine.read_bytes(), mine.stat().st_mode & 0o777, link.is_symlink()) == (b"new", mode, True)


@pytest.mark.slow
def test_no_export_holds_a_folder_and_the_run_can_still_be_repeated(mine, tmp_path, monkeypatch):
    (folder := tmp_path / "Acme").mkdir()
    (spaced := tmp_path / "Acme Corp").mkdir()
    data = mine.rename(spaced / "mine.json")
    (folder / "mine.py").write_text(ADAPTER, encoding="utf-8")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    systems = [f"--adapter={folder}/mine.py:Mine:store={folder}/{side}/x.db" for side in "ab"]
    membench_here(*RUN, data, *systems, "--adapter=bm25", "--save-scorecard", "card.json", expect=1)
    for kind in FORMATS.keys() - {"hypotheses"}:
        text = export_bytes(open_source("latest"), kind).decode()
        assert "Acme" not in text and tmp_path.name not in text, kind
    assert "mine.json" in json.loads(Path("card.json").read_bytes())["disclosure"]["command"]
    membench_here("verify", "card.json")
    membench_here("repeat", "card.json", "--adapter", "bm25")


@pytest.mark.parametrize(
    "text", ["add_path=/v1/memories", "https://example.com/tmp/a", "http://tmp/a", "and/or 1/2", "hf:tmp/a"]
)
def test_what_is_no_folder_of_this_machine_stays(text):
    assert FolderHider()(text) == text


@pytest.mark.slow
def test_a_password_in_a_url_is_masked_when_a_server_echoes_its_header(mine, model_server, monkeypatch):
    header = base64.b64encode(b"jo:p@ssword-1").decode()
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url.replace("://", "://jo:p%40ssword-1@"))
    model_server.key, model_server.fault = (
        None,
        lambda call: Raw(400, {"error": f"Bad header Basic {header}"}),
    )
    membench_here(*RUN, mine, "--adapter", "bm25", "--answer-model", "gpt-4o", "--limit", 1, expect=1)
    text = export_bytes(open_source("latest"), "json").decode()
    assert "Bad header Basic ***" in text and header[:12] not in text


@pytest.mark.slow
def test_a_server_without_a_delete_is_named_before_and_its_users_after(mine, db):
    with serving() as url:
        said = membench_here(*RUN, mine, "--adapter", f"http:url={url}", "--limit", 1).stderr
    assert said.index(f"It will stay on {url}, which has no delete") < said.index("Run r")
    ((user,),) = db.rows("SELECT namespace FROM memory")
    for arguments in ((), ("latest", "--delete")):
        assert f"Remove these users there: {user}." in membench_here("cleanup", *arguments).stdout
