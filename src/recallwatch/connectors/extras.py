"""Libraries that only some tables need. Each is imported when it is first used."""

from importlib import import_module
from typing import Any

from recallwatch.errors import InputError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{purpose} needs the package {module.split('.')[0].replace('_', '-')}, which is in the `{extra}` extra. "
            f"In a checkout: pip install '.[{extra}]'"
        ) from None
