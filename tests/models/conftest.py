from contextlib import ExitStack

import pytest

from membench.models.gateway import Gateway
from membench.models.spending.budget import Budget
from membench.settings import load_settings
from membench.spec import RunSpec


@pytest.fixture
def usage():
    return []


@pytest.fixture
def gateway(model_server, usage):
    """Opens a gateway. Upper-case keywords are settings; the others go to the gateway or the spec."""

    def open_gateway(*, stop=None, ledger=None, replies=None, **given):
        variables = {name: str(given.pop(name)) for name in list(given) if name.isupper()}
        spec = RunSpec(benchmark="demo", adapters=["bm25"], answer_model="gpt-4o-mini", **given)
        settings = load_settings(**{"MEMBENCH_BACKOFF": "0.001", **variables})
        if ledger is None and spec.budget is not None:
            ledger = Budget(spec.budget)
        made = Gateway(
            settings, spec.gateway_config, on_usage=usage.append, stop=stop, ledger=ledger, cache=replies
        )
        return stack.enter_context(made)

    with ExitStack() as stack:
        yield open_gateway


@pytest.fixture
def models(gateway):
    return gateway().client("bm25", phase="answer")
