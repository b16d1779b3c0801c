import pytest

from membench.ui import state


@pytest.fixture(autouse=True)
def nothing_entered():
    yield
    state.entered.clear()
