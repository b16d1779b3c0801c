from contextlib import ExitStack

import pytest

from tests.support.vendors import STAND_INS


@pytest.fixture(autouse=True)
def vendors(request, monkeypatch):
    """The stand-in of the test's `name`, or all of them. The others have no key, so they call nobody."""
    names = [request.getfixturevalue("name")] if "name" in request.fixturenames else STAND_INS
    with ExitStack() as stack:
        servers = {name: stack.enter_context(STAND_INS[name]()) for name in names}
        for server in servers.values():
            monkeypatch.setenv(f"{server.variable}_BASE_URL", server.url)
            monkeypatch.setenv(f"{server.variable}_API_KEY", server.key)
        yield servers


@pytest.fixture
def server(vendors, name):
    """The stand-in of the adapter `name`."""
    return vendors[name]
