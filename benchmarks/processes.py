"""Timing whole processes, and the environments that peers run in."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median

WORK = Path(__file__).parent / "work"
RECALLWATCH = Path(sys.executable).with_name("recallwatch")
PEERS = Path(__file__).parent / "peers"
TELEMETRY_OFF = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    gigabytes: float
    cpu_seconds: float
    store_megabytes: float = 0  # after a backfill

    def __str__(self) -> str:
        store = f", store {self.store_megabytes:,.0f} MB" if self.store_megabytes else ""
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.gigabytes:.2f} GB{store}"


def medians(timings: Iterable[Timing]) -> Timing:
    return Timing(*map(median, zip(*map(astuple, timings), strict=True)))


def timed(*command: object, repeats: int = 1, statuses: tuple[int, ...] = (0,)) -> Timing:
    """The medians of `repeats` runs. Peak memory is that of the largest single process.

    An exit status other than `statuses` ends the benchmark.
    """
    words = [str(part) for part in command]
    return medians(_once(words, statuses) for _ in range(repeats))


def _once(command: list[str], statuses: tuple[int, ...]) -> Timing:
    environment = os.environ | TELEMETRY_OFF | {"PREFECT_HOME": str(WORK / "prefect")}
    for name in ("PREFECT_API_URL", "PYTHONDONTWRITEBYTECODE"):
        environment.pop(name, None)
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as usage:
        # A child starts from its parent's peak memory, so a small process stands between this one and the command.
        start = time.perf_counter()
        command = ["/usr/bin/time", "--quiet", "--format=%M %U %S", f"--output={usage.name}", *command]
        status = subprocess.run(command, stdout=output, stderr=output, env=environment).returncode
        seconds = time.perf_counter() - start
        if status not in statuses:
            output.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{output.read().decode()[-3000:]}")
        kibibytes, user, system = map(float, usage.read().split())
        return Timing(seconds, kibibytes * 1024 / 1e9, user + system)


def remove_store(folder: Path) -> None:
    (folder / "monitoring.duckdb").unlink(missing_ok=True)
    shutil.rmtree(folder / "monitoring.duckdb.work", ignore_errors=True)


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of a peer's own environment, made on first use."""
    folder = WORK / "environments" / name
    if not (folder / "installed").exists():
        uv = shutil.which("uv") or Path(__file__).parents[1] / ".tools" / "bin" / "uv"
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True)
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder / "bin" / "python"]
        subprocess.run([*install, *requirements], check=True)
        (folder / "installed").touch()
    return folder / "bin" / "python"
