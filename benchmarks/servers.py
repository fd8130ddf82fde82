"""A real PostgreSQL and a real S3 server on loopback, for tests and benchmarks."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

_START_SECONDS = 90


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def postgres_folder():
    """Debian keeps the server's programs off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    return Path(found[0]).resolve().parent if found else None


class Postgres:
    password = "s3cret/Pa55"

    def __init__(self, settings=""):
        self._settings = settings

    def __enter__(self):
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self.folder, (self.port,) = Path(tempfile.mkdtemp(prefix="postgres-")), free_ports(1)
        (self.folder / "password").write_text(self.password)
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--no-sync", "-U", "loader", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8")
        settings = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c timezone=Asia/Tokyo {self._settings}"
        self._run("pg_ctl", "start", "--wait", "--log", "log", "--options", settings)
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "--mode", "immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [postgres_folder() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def url(self, database="postgres", port=None):
        return f"postgresql://loader:{self.password.replace('/', '%2F')}@127.0.0.1:{port or self.port}/{database}"

    def connect(self, database="postgres"):
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self.url(database), autocommit=True)

    def execute(self, *statements, database="postgres"):
        """The last one's rows, if it is a query."""
        with self.connect(database) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetch_arrow_table() if statement.startswith("SELECT") else None

    def load(self, name, rows, database="postgres", mode="create"):
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(name, rows, mode=mode)


class S3:
    """SeaweedFS. `environment` keeps every client on loopback: it has keys, a region and no metadata look-ups."""

    def __enter__(self):
        from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem

        self.folder, ports = Path(tempfile.mkdtemp(prefix="s3-")), iter(free_ports(8))
        keys = {"accessKey": "dummy-key", "secretKey": "dummy-secret-value"}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        chosen = {
            f"{part}.port{kind}": next(ports) for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        }
        options = chosen | {
            "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": self.folder, "master.telemetry": "false",
            "master.peers": "none", "master.volumeSizeLimitMB": 64, "volume.max": 100, "s3": "true",
            "s3.config": self.folder / "s3.json", "s3.port.iceberg": 0, "s3.localSocket": self.folder / "s3.sock",
            "filer.localSocket": self.folder / "filer.sock",
        }  # fmt: skip
        self.environment = {
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{chosen['s3.port']}",
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{chosen['s3.port']}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # the library reads it as it starts
        self.files = S3FileSystem(
            access_key=keys["accessKey"],
            secret_key=keys["secretKey"],
            region="us-east-1",
            endpoint_override=self.environment["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
            request_timeout=_START_SECONDS,  # the first uploads wait for volumes to be made
            retry_strategy=AwsStandardS3RetryStrategy(1),
        )
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                self.files.create_dir("logs")
                self.put("logs/_ready", b"1")
                return self
            except (OSError, pa.ArrowException):
                if time.monotonic() > deadline or self._process.poll() is not None:
                    self.__exit__()
                    raise
                time.sleep(0.2)

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)

    def put(self, key, content):
        with self.files.open_output_stream(key, compression=None) as out:
            out.write(content)
