"""The manual's `sh` blocks run as they stand. Its other commands, flags and links must at least exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from membench.cli.main import app
from membench.settings import Settings
from tests.conftest import ROOT

pytestmark = pytest.mark.slow
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_ELSEWHERE = {"your-own-adapter.md"}  # By tests/adapters/test_doc_examples.py.
COMMANDS = get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8").replace("\\\n", " ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def runnable(page):
    lines = [line.removeprefix("uv run ") for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("membench ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if runnable(page) and page.name not in RUN_ELSEWHERE],
    ids=lambda p: p.name,
)
def test_the_commands_run(page, model_server, home, request):
    shutil.copytree(ROOT / "data/examples", "data/examples")
    if any("locomo" in arguments for arguments in runnable(page)):
        download = home / "downloads/locomo/locomo10.json"
        download.parent.mkdir(parents=True)
        shutil.copy(request.getfixturevalue("shared") / "data/locomo/locomo10.json", download)
    for arguments in runnable(page):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        judge_failed = arguments[0] == "report-card" and result.exit_code == 1  # The stand-in is a poor one.
        assert result.exit_code == 0 or judge_failed, f"{shlex.join(arguments)}\n{result.output}"


@each_page
def test_every_command_and_flag_exists(page):
    for name, rest in re.findall(
        r"(?:^|`|\$ |uv run )membench ([a-z-]+)([^`\n]*)", text_of(page), re.MULTILINE
    ):
        if name in COMMANDS:
            known = {flag for each in COMMANDS[name].params for flag in (*each.opts, *each.secondary_opts)}
            flags = re.findall(r" (--[a-z-]+)", re.sub(r"'[^']*'|\"[^\"]*\"", "", rest))
            assert set(flags) <= known | {"--help"}, name + rest
        else:
            assert " --" not in rest, name + rest  # Otherwise it is a sentence about membench.


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


def test_the_reference_has_every_command():
    reference = text_of(ROOT / "docs/command-line.md")
    assert [name for name in COMMANDS if f"`{name}`" not in reference] == []


def test_the_python_example_runs(capsys):
    exec(blocks(ROOT / "docs/command-line.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("smoke 0.")


def test_the_example_env_file_sets_nothing_and_names_only_real_settings():
    shutil.copy(ROOT / ".env.example", ".env")
    assert Settings(_env_file=".env") == Settings()
    known = str([field.validation_alias for field in Settings.model_fields.values()])
    names = re.findall(r"^(\w+)=", Path(".env").read_text(encoding="utf-8"), re.MULTILINE)
    assert names
    assert [name for name in names if f"'{name}'" not in known] == []
