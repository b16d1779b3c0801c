import pytest

from tests.support.scripted import Script


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path / "script")
