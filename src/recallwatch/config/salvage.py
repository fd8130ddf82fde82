"""What can still be read of a configuration that has a fault: enough to page about it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from recallwatch.config.channels import parse_channel
from recallwatch.config.load import Config, load_config, read_toml
from recallwatch.config.places import with_home
from recallwatch.errors import InputError

_KEPT_SETTINGS = ("store", "report_url", "prometheus_file")


def salvage(path: Path, store: str | Path | None, monitors: Sequence[str] | None, *, notify: bool) -> Config | None:
    """The store, the sound channels and the monitors' names. None if the file has no fault, or nothing to save."""
    with suppress(InputError):
        load_config(path)
        return None
    try:
        written = read_toml(path)
    except InputError:
        return None
    channels = {name: keys for name, keys in _tables(written, "channels").items() if _is_channel(keys)}
    shared = written["defaults"] if isinstance(written.get("defaults"), dict) else {}
    named = {
        name: {"database": "unread", "channels": _routing(shared | keys, channels)}
        for name, keys in _tables(written, "monitors").items()
        if not monitors or name in monitors
    }
    kept = {key: written[key] for key in _KEPT_SETTINGS if key in written} | {"channels": channels, "monitors": named}
    try:
        config = Config.model_validate(kept, context={"folder": path.absolute().parent})
    except ValidationError:
        return None
    return config.with_store(with_home(store).absolute(), notify=notify) if store else config


def _tables(written: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    found = written.get(section)
    return {name: keys for name, keys in found.items() if isinstance(keys, dict)} if isinstance(found, dict) else {}


def _is_channel(keys: dict[str, Any]) -> bool:
    try:
        parse_channel(keys)
    except ValueError:
        return False
    return True


def _routing(monitor: dict[str, Any], channels: dict[str, Any]) -> list[str] | None:
    chosen = monitor.get("channels")
    return [name for name in channels if name in chosen] if isinstance(chosen, list) else None
