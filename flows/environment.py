"""What can be settled about Prefect before paying for its import."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Prefect's own 20 seconds are too few for a server's first start on a busy machine.
SERVER_START_SECONDS = 180
_DEFAULTS = {
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": str(SERVER_START_SECONDS),
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def set_prefect_defaults() -> None:
    """Telemetry is off unless the user has set it. Only for the command's own process, which keeps them."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


@contextmanager
def importing_prefect() -> Iterator[None]:
    """Prefect reads its settings, and may report its use, as it is imported. The environment is left as found."""
    unset = _DEFAULTS.keys() - os.environ.keys()
    set_prefect_defaults()
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


def prefect_api_is_configured() -> bool:
    """Prefect is imported, to have the last word, only if one of its settings files mentions an API."""
    if os.environ.get("PREFECT_API_URL"):
        return True
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
    mentioned = any("PREFECT_API_URL" in _text(path).upper() for path in (profiles, Path(".env")))
    tables = [_toml(Path("prefect.toml")), _toml(Path("pyproject.toml")).get("tool", {}).get("prefect", {})]
    if not mentioned and not any("api" in table for table in tables):
        return False
    with importing_prefect():
        from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(path))
    except tomllib.TOMLDecodeError:
        return {}
