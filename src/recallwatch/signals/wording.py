"""Pieces that messages share."""

from recallwatch.signals.drift.cells import Unit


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
