"""Keys and private headers reach their own server, and no other."""

import pytest

from membench.adapters.vendors.letta import Letta
from membench.errors import InputError
from membench.settings import load_settings
from tests.models.helpers import ask
from tests.support.model_server import ModelServer, Raw


@pytest.fixture
def other():
    with ModelServer() as server:
        server.key = None
        yield server


@pytest.fixture
def private_headers(model_server, monkeypatch):
    custom = f"Authorization: Bearer {model_server.key}\nX-Gateway-Token: private-token"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    monkeypatch.setenv("OPENAI_ORG_ID", "private-organization")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "private-admin-key")


@pytest.mark.parametrize("key", ["", "the-judges-key"])
def test_the_main_servers_headers_do_not_reach_the_judges(gateway, model_server, other, private_headers, key):
    models = gateway(JUDGE_BASE_URL=other.url, JUDGE_API_KEY=key).client("s")
    ask(models)
    ask(models, role="judge")
    (main,), (judge,) = model_server.headers, other.headers
    assert (main["x-gateway-token"], main["openai-organization"]) == ("private-token", "private-organization")
    assert judge["authorization"] == f"Bearer {key or 'none'}"
    assert "private" not in str(judge)
    assert "stainless" not in str([main, judge])


def test_a_redirect_to_another_server_carries_no_key(gateway, model_server, other, private_headers):
    model_server.fault = lambda call: Raw(307, headers={"Location": f"{other.url}/chat/completions"})
    assert ask(gateway(OPENAI_BASE_URL=f"{model_server.url}?api-version=2024-10-21").client("s")).value
    assert model_server.headers[0]["api-key"] == model_server.key
    assert model_server.key not in str(other.headers)
    assert "private" not in str(other.headers)


@pytest.mark.slow
def test_lettas_sdk_does_not_fetch_a_withheld_key_itself(models, other, monkeypatch):
    monkeypatch.setenv("LETTA_API_KEY", "for-the-cloud")
    other.listing = Raw(400)
    with pytest.raises(InputError):
        Letta().check(load_settings(LETTA_BASE_URL=other.url), models)
    assert other.headers
    assert "for-the-cloud" not in str(other.headers)
