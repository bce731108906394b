import gc
import os
import shutil
import uuid
from pathlib import Path
from unittest import mock

import psycopg
import pytest

from promptward_evals.running import caller
from tests import llama_server
from tests.fake_model import FakeModel
from tests.project import Project
from tests.servers import serving, working

POSTGRES = os.environ.get("TEST_POSTGRES_URL")
KEY = "sk-planted-0123456789abcdef"
_SETTINGS = ("PROMPT", "OPENAI_", "AZURE_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_", "OPENROUTER_")
_SETTINGS += ("GITHUB_", "CI_", "GIT_", "CLAUDE_")


def pytest_collection_finish():
    """Otherwise each full collection scans every imported SDK, and stalls a test for longer than its timeouts."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("node") and not shutil.which("node"):
        pytest.skip("needs Node.js")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(_SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PROMPTS_CACHE_DIR", "off")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # Commands that run as processes start much faster with cached bytecode.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.chdir(tmp_path)
    # Env files add to the environment.
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(caller, "_FIRST_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def model(monkeypatch):
    server = FakeModel()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    program = os.environ.get("TEST_LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        pytest.skip("needs llama-server on the PATH, or its path in TEST_LLAMA_SERVER; .ci/run installs it")
    with llama_server.serving(Path(program).absolute(), tmp_path_factory.mktemp("llama")) as url:
        yield url


@pytest.fixture
def sqlite(tmp_path, capsys):
    """A project on the default registry, for tests in which the database plays no part."""
    (tmp_path / "prompts.yaml").touch()
    return Project(tmp_path, f"sqlite:///{tmp_path}/.prompts/registry.db", capsys)


@pytest.fixture
def repo(sqlite, monkeypatch):
    """A project in a git repository that has no commit yet."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@example.com")
    sqlite.git("init", "--initial-branch", "main")
    return sqlite


@pytest.fixture
def postgres(sqlite, monkeypatch):
    if not POSTGRES:
        pytest.skip("PostgreSQL tests need TEST_POSTGRES_URL")
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        sqlite.url = f"{POSTGRES.rpartition('/')[0]}/{name}"
        monkeypatch.setenv("PROMPTS_URL", sqlite.url)
        yield sqlite
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def server(sqlite, monkeypatch):
    """A server on a thread, without a worker, on a database of its own. The project is its admin."""
    with serving(f"sqlite:///{sqlite.root}/.server/registry.db") as running:
        running.use(sqlite, monkeypatch)
        yield running


@pytest.fixture
def served(sqlite, server):
    """A project whose every command goes through a server and its worker."""
    with working(server.database):
        yield sqlite


def pytest_generate_tests(metafunc):
    if "project" in metafunc.fixturenames:
        direct = metafunc.definition.get_closest_marker("on_a_database")
        others = [pytest.param(each, marks=pytest.mark.slow) for each in ("postgres", *["served"] * (not direct))]
        metafunc.parametrize("project", ["sqlite", *others], indirect=True)


@pytest.fixture
def project(request):
    return request.getfixturevalue(request.param)


def pytest_terminal_summary(terminalreporter):
    if not POSTGRES:
        terminalreporter.write_line("PostgreSQL tests were skipped. Set TEST_POSTGRES_URL, or use .ci/run.")
