import gc
import os
import shutil
import sys
from pathlib import Path

import pytest

from membench.settings import silence_telemetry
from tests.support.model_server import ModelServer
from tests.support.scripted import Script

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("MEMBENCH_TEST_DATA", ROOT.parent / "shared")).resolve()
_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
_SETTING_PREFIXES = (
    *("AML_", "EMBEDDING_", "HINDSIGHT_", "JUDGE_", "LETTA_", "LLM_", "MEM0_", "MEMBENCH_"),
    *("OPENAI_", "OPENROUTER_", "SUPERMEMORY_", "ZEP_"),
)

# Before any test module imports an SDK, and so that no test can spend a developer's own keys.
for _name in list(os.environ):
    if _name.startswith(_SETTING_PREFIXES) and not _name.startswith("MEMBENCH_TEST_"):
        del os.environ[_name]
silence_telemetry()
# OpenBLAS's threads spin whenever a process imports NumPy, and no test has a matrix large enough for them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Each SDK's client parses the whole bundle. Debian's folder has the same certificates, read only on demand.
if _CERTIFICATES.exists() and os.environ.get("SSL_CERT_FILE") in (None, str(_CERTIFICATES)):
    os.environ.pop("SSL_CERT_FILE", None)
    os.environ.setdefault("SSL_CERT_DIR", str(_CERTIFICATES.parent))
gc.set_threshold(50_000)  # As in the command and its workers.


def pytest_configure():
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "quick",
        derandomize=True,
        deadline=None,
        database=None,
        max_examples=50,
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )
    settings.load_profile("quick")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from tests.support.scheduling import ByFileOrFolder

    return ByFileOrFolder(config, log) if config.getvalue("dist") == "loadfile" else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        from tests.support.scheduling import longest_first

        items[:] = longest_first(items)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would search every library's objects, and every test's, again.


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home and a working folder of its own, and retries without delay."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MEMBENCH_BACKOFF", "0.01")
    monkeypatch.setenv("MEMBENCH_SETTLE", "0.004")
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def forked_workers(monkeypatch):
    if sys.platform == "linux":  # Elsewhere, forking is missing or unsafe.
        from tests.support.forking import forked_worker

        monkeypatch.setattr("membench.jobs.supervisor.spawn_worker", forked_worker)


@pytest.fixture(scope="session")
def shared():
    """The folder of real benchmark samples and golden tables, which the project may not ship."""
    if not (SHARED / "data").is_dir():
        reason = f"No real benchmark data at {SHARED}; set MEMBENCH_TEST_DATA to its folder."
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return SHARED


@pytest.fixture
def model_server(monkeypatch):
    """A loopback model server, which the settings point at."""
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        yield server


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    from membench.store.database import Database

    database = Database(tmp_path_factory.mktemp("empty") / "membench.db")
    database.close()
    return database.path


@pytest.fixture
def db(home, empty_database):
    from membench.store.database import Database

    path = home / empty_database.name
    if not path.exists():  # A copy is much quicker than creating the tables.
        home.mkdir(exist_ok=True)
        shutil.copy(empty_database, path)
    database = Database(path)
    yield database
    database.close()


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path / "script")
