import pytest

from tests.support.extraction import extracting_reply


@pytest.fixture
def server(model_server):
    model_server.reply = extracting_reply
    return model_server
