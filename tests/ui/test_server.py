import socket
import tomllib

import pytest
from streamlit import config

from membench.errors import InputError
from membench.ui.navigation import PAGES, script_of
from membench.ui.server import OPTIONS, serve
from tests.conftest import ROOT
from tests.support.pages import open_app, text_of


def flattened(table, prefix=""):
    for name, value in table.items():
        yield from (
            flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
        )


def test_the_config_file_and_the_flags_agree():
    written = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    assert dict(flattened(written)) == OPTIONS
    assert set(OPTIONS) <= set(config.get_config_options())


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="is in use"):
        serve(taken.getsockname()[1], open_browser=False)


def test_every_page_is_in_the_navigation():
    assert set(map(script_of, PAGES)) == set((ROOT / "pages").glob("*.py"))


@pytest.mark.parametrize("title", ["Runs", "Questions", "Scorecard"])
def test_with_no_runs_a_page_says_what_to_do(title):
    assert "No runs yet Start the demo" in text_of(open_app(title))


@pytest.mark.parametrize("title", ["Runs", "Questions", "Scorecard", "Leaderboard", "Judge"])
def test_a_damaged_database_is_explained_and_left_alone(title, home):
    home.mkdir()
    (home / "membench.db").write_bytes(b"not a database" * 100)
    assert "is damaged" in text_of(open_app(title))
    assert (home / "membench.db").read_bytes() == b"not a database" * 100
