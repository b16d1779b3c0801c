import pytest

from membench.engine.run.uploads import store_upload
from tests.support.cli import membench_here

pytestmark = pytest.mark.slow


def test_cleanup_removes_unused_uploads_only_on_request(home):
    upload = store_upload(home, "mine.csv", b"private")
    membench_here("cleanup")
    assert upload.exists()
    assert "Unused uploads removed: 1." in membench_here("cleanup", "--uploads").stdout
    assert not upload.parent.exists()


def test_a_repeat_starts_with_its_estimate(model_server):
    membench_here(
        "run", "--benchmark", "demo", "--adapter", "bm25", "--limit", "1", "--answer-model", "gpt-4o"
    )
    assert "About 2 model calls and $" in membench_here("repeat", "latest").stderr
