"""`[defaults]`: the settings that every monitor has unless it gives its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from recallwatch.config.base import unknown_key_fault
from recallwatch.config.detection import keys_of_other_task
from recallwatch.config.monitor import Monitor

# These are merged key by key. Any other table, such as `costs`, is one value.
_SECTIONS = ("predictions", "labels", "images")
# A monitor's own key takes the place of the defaults that it could not be set together with.
_ALTERNATIVES = [
    {"database", "connection_env"},
    {"table", "query", "file"},
    {"score", "scores", "confidence"},
    {"decision", "decisions"},
    {"label", "outcomes"},
]


def check_defaults(defaults: Any) -> None:
    if not isinstance(defaults, dict):
        raise ValueError("defaults must be a table. Write [defaults], and a monitor's keys under it")
    if fault := unknown_key_fault(defaults, [key for key in Monitor.known_keys() if key != "name"]):
        raise ValueError(f"defaults: {fault}")
    for name in _SECTIONS:
        if not isinstance(defaults.get(name, {}), dict):
            raise ValueError(f"defaults.{name} must be a table. Write [defaults.{name}], and its keys under it")


def with_defaults(own: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """One monitor's keys. It takes no default that is only for another task."""
    foreign = keys_of_other_task(own.get("task", defaults.get("task")))

    def merged(own: Mapping[str, Any], shared: Mapping[str, Any], at: str) -> dict[str, Any]:
        replaced = {key for keys in _ALTERNATIVES if keys & own.keys() for key in keys}
        replaced |= {key.rstrip("_") for key in foreign.get(at, ())}
        return {key: value for key, value in shared.items() if key not in replaced} | dict(own)

    keys = merged(own, defaults, "")
    for name in _SECTIONS:
        if name in keys and name in defaults and isinstance(own.get(name, {}), dict):
            keys[name] = merged(own.get(name, {}), defaults[name], f"{name}.")
    return keys


def place_as_written(place: Sequence[str | int], written: Mapping[str, Any]) -> Sequence[str | int]:
    """Where a monitor's setting stands in the file: under `defaults`, if that is where it came from."""
    if len(place) < 3 or place[0] != "monitors":
        return place
    own, shared = written["monitors"][place[1]], written.get("defaults", {})
    key = place[2]
    if key in _SECTIONS and len(place) > 3:
        own, shared, key = own.get(key, {}), shared.get(key, {}), place[3]
    return ("defaults", *place[2:]) if key in shared and key not in own else place
