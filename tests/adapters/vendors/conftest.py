from contextlib import ExitStack

import pytest

from tests.support.vendors import STAND_INS


@pytest.fixture(autouse=True)
def vendors(monkeypatch):
    """Every vendor's URL points at its stand-in in every test, so none can reach a real service."""
    with ExitStack() as stack:
        servers = {name: stack.enter_context(stand_in()) for name, stand_in in STAND_INS.items()}
        for server in servers.values():
            monkeypatch.setenv(f"{server.variable}_BASE_URL", server.url)
            monkeypatch.setenv(f"{server.variable}_API_KEY", server.key)
        yield servers


@pytest.fixture
def server(vendors, name):
    """The stand-in of the adapter `name`."""
    return vendors[name]
