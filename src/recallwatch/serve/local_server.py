"""A Prefect server on loopback, for as long as a block lasts."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from recallwatch.errors import InputError, RecallwatchError
from recallwatch.flows.environment import SERVER_START_SECONDS, set_prefect_defaults
from recallwatch.serve.tether import tethered

HOST = "127.0.0.1"


class ServerNotStarted(RecallwatchError):
    """The local Prefect server did not come up."""


@contextmanager
def local_prefect_server(home: Path, port: int = 0, *, ui: bool = False) -> Iterator[str]:
    """Yields the API's URL. The server keeps its database and log in `home`; port 0 takes any free one."""
    port = _free_port(port)
    origin = f"http://{HOST}:{port}"
    home = home.absolute()
    home.mkdir(parents=True, exist_ok=True)
    set_prefect_defaults()
    settings = {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{origin}/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(home / "ui"),  # the default is inside the installed package
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"{origin},http://localhost:{port}",  # the default admits any web page
    }
    command = [sys.executable, "-P", "-m", "prefect", "--no-prompt", "server", "start"]
    command += ["--host", HOST, "--port", str(port), "--ui" if ui else "--no-ui"]
    log = home / "server.log"
    with _without_proxy(), log.open("wb") as output, tethered(command, os.environ | settings, output) as server:
        _wait_until_healthy(server, f"{origin}/api", log)
        yield f"{origin}/api"


def is_healthy(api: str) -> bool:
    address = urlsplit(api)
    with closing(HTTPConnection(address.netloc, timeout=5)) as connection, suppress(OSError, HTTPException):
        connection.request("GET", f"{address.path}/health")
        return connection.getresponse().status == HTTPStatus.OK
    return False


@contextmanager
def _without_proxy() -> Iterator[None]:
    """For this process and its children. A proxy cannot reach our loopback, though channels may well need it."""
    before = os.environ.get("no_proxy")
    exempt = before or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = "*" if exempt == "*" else ",".join(filter(None, [exempt, HOST]))
    try:
        yield
    finally:
        if before is None:
            del os.environ["no_proxy"]
        else:
            os.environ["no_proxy"] = before


@contextmanager
def prefect_api(url: str) -> Iterator[None]:
    """Send this process's flow runs to `url`. Their logs and events have arrived by the end of the block."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: url}):
        try:
            yield
        finally:
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)


def _free_port(port: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise InputError(
                f"Cannot start a Prefect server on port {port}: {error.strerror}. Pass --port with another, "
                f"or set PREFECT_API_URL=http://{HOST}:{port}/api if a Prefect server is what runs there."
            ) from None
        return int(probe.getsockname()[1])


def _wait_until_healthy(server: subprocess.Popen[bytes], api: str, log: Path) -> None:
    deadline = time.monotonic() + SERVER_START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if is_healthy(api):
            return
        time.sleep(0.1)
    last = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    raise ServerNotStarted(f"The local Prefect server did not start. Its log is {log}, and ends: {last}")
