"""One real Prefect server for the whole test session."""

import pytest

from recallwatch.serve.local_server import local_prefect_server, prefect_api


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """The API's URL. Nothing goes there unless a test says so."""
    with local_prefect_server(tmp_path_factory.mktemp("prefect-server")) as url:
        yield url


@pytest.fixture
def with_prefect(prefect_server, monkeypatch):
    """Configures the server's API for this process and its children, for one test."""
    with prefect_api(prefect_server):  # first, or importing Prefect would keep the variable's value for good
        monkeypatch.setenv("PREFECT_API_URL", prefect_server)
        yield prefect_server
