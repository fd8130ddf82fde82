import shutil

import pytest

from benchmarks.servers import S3, Postgres, postgres_folder


@pytest.fixture(scope="session")
def postgres():
    if not postgres_folder():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    with S3() as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server
