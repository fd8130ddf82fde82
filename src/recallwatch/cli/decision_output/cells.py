"""Values as they stand in the decision tools' tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from recallwatch.cli.output import cell

Row = Mapping[str, Any]


_ROUNDED_FROM = 10  # decimals of a larger sum are noise


def count(value: float | None) -> float | None:
    """A sum of weights, shown as a whole number if it is one or is large."""
    return round(value) if value is not None and (value == int(value) or value >= _ROUNDED_FROM) else value


def interval(row: Row, metric: str) -> str:
    lower, upper = row.get(f"{metric}_lower"), row.get(f"{metric}_upper")
    return "" if lower is None else f"{cell(lower)} to {cell(upper)}"


def bounded(row: Row, metric: str) -> str:
    lower, upper = row.get(f"{metric}_lower"), row.get(f"{metric}_upper")
    return cell(row[metric]) + ("" if lower is None else f" ({lower:.2f}-{upper:.2f})")


def defined(rows: Sequence[Row], metrics: Sequence[str]) -> list[str]:
    return [name for name in metrics if any(row.get(name) is not None for row in rows)]


def days(period: Row) -> str:
    return f"{period['first_day']} to {period['last_day']} ({period['n_labeled']:,} labelled rows)"
