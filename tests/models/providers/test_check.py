import subprocess
import sys

import pytest

from membench.errors import InputError, KeyRejected
from membench.models.gateway import Gateway
from membench.models.providers.catalog import list_models
from membench.settings import Endpoint, load_settings
from tests.models.helpers import MODEL, ask, error, refusing_url
from tests.support.model_server import Raw


def test_checking_is_free_and_accepts_an_unlisted_model(gateway, model_server):
    opened = gateway()
    opened.check("unlisted", "judge")
    assert model_server.calls == []
    assert list_models(Endpoint(model_server.url, model_server.key + "\n")) == sorted(model_server.models)


@pytest.mark.parametrize(
    "listing",
    [error(404), error(500), Raw(body=b"<html>"), error(403, "Missing scopes: api.model.read"), Raw(body={})],
)
def test_a_server_without_a_list_passes(model_server, listing):
    model_server.listing = listing
    assert list_models(Endpoint(model_server.url, model_server.key)) == []


def test_an_unconfigured_endpoint_names_its_variables():
    with Gateway(load_settings()) as opened:
        with pytest.raises(InputError, match=r"OPENAI_API_KEY.*JUDGE_BASE_URL"):
            opened.check(MODEL, "judge")
        with pytest.raises(KeyRejected, match="OPENAI_API_KEY"):
            ask(opened.client("s"))


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"OPENAI_API_KEY": "sk-wrong-123456"}, r"rejected the key .*\*\*\*.*Check OPENAI_API_KEY"),
        ({"OPENAI_API_KEY": "sk-…wrong"}, "Paste it again"),
        ({"OPENAI_BASE_URL": "no scheme"}, "is not like http"),
        ({"OPENAI_BASE_URL": "http://127.0.0.1:port/v1"}, "is not like http"),
    ],
)
def test_bad_settings_are_named(gateway, variables, cause):
    with pytest.raises(InputError, match=cause):
        gateway(**variables).check(MODEL, "answer")


def test_an_unreachable_server_is_named_without_its_login(gateway):
    with refusing_url() as url, pytest.raises(InputError, match=r"Cannot reach http://\*\*\*@127"):
        gateway(OPENAI_BASE_URL=url.replace("//", "//me:hunter22@")).check(MODEL, "answer")


def test_a_run_without_models_imports_nothing_heavy():
    script = (
        "import sys; from membench.models.gateway import Gateway; from membench.settings import Settings\n"
        "with Gateway(Settings()) as gateway: gateway.client('s').retrier('v').call(int)\n"
        "print({'openai', 'genai_prices', 'httpx2', 'psutil'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
