from pathlib import Path

import pytest

from membench.adapters.loading.adapters_toml import read_toml
from membench.benchmarks.reading.files import read_json
from membench.cli.run_options import read_config
from membench.errors import InputError
from membench.reports.data.scorecard_file import load_scorecard


@pytest.mark.parametrize("read", [load_scorecard, read_config, read_toml])
def test_a_file_that_is_read_whole_has_a_limit(read):
    with Path("huge").open("wb") as file:
        file.truncate(501_000_000)
    with pytest.raises(InputError, match=r"huge has 501 MB, but a .* is limited to"):
        read(Path("huge"))


def test_a_record_of_countless_empty_lists_is_refused():
    Path("lists.json").write_text('{"messages": [' + "[]," * 4_000_000 + "[]]}", encoding="utf-8")
    with pytest.raises(InputError, match="over a million lists and objects"):
        read_json(Path("lists.json"))
