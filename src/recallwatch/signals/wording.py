"""Pieces that messages share."""

import re
from collections.abc import Iterable

from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import INPUT

_FULL_STOP = re.compile(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])\.(?= [^a-z])")  # other than that of "St." or "U.S."
_DATED_STOP = re.compile(r"(?<=since \d{4}-\d\d-\d\d)\.")


def first_sentence(message: str, signal: str, names: Iterable[str | None]) -> str:
    """With its full stop. None inside one of the alert's `names` ends it. An input's may hold any of its values."""
    masked = message
    for name in (name for name in names if name and "." in name):
        masked = masked.replace(name, name.replace(".", "_"))
    end = (_DATED_STOP if signal == INPUT else _FULL_STOP).search(masked)
    return message[: end.end()] if end else message


def slice_name(unit: Unit) -> str:
    return f"{unit.segment} = {'NULL' if unit.value is None else unit.value}"


def place(unit: Unit) -> str:
    """To follow the name of what changed, with a leading space; nothing for overall."""
    of_class = "" if unit.class_ is None else f" of class {unit.class_}"
    return of_class + ("" if unit.segment is None else f" in {slice_name(unit)}")


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.01 or share <= 0 else f"{max(share, 1e-6) * 100:.2g}%"


def rounded(value: float) -> float:
    """For storing: the last digits depend on the order of sums."""
    return float(f"{value:.6g}")
