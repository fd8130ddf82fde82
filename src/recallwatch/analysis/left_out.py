"""The classes that an average over classes leaves out, because the metric is undefined for them."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from recallwatch.analysis.wording import metric_name
from recallwatch.catalog import EVERY_METRIC, Across, Among
from recallwatch.errors import listing


def classes_left_out(by_class: pl.DataFrame, names: Iterable[str]) -> dict[str, list[str]]:
    """For each of these metrics that is macro-averaged, and is defined for some classes but not for all."""
    found = {}
    for name in (name for name in names if EVERY_METRIC[name].across is Across.MACRO):
        undefined = by_class.filter(pl.col(EVERY_METRIC[name].average_of or name).is_null())["class"]
        if 0 < len(undefined) < len(by_class):
            found[name] = undefined.to_list()
    return found


def left_out_notes(left_out: Mapping[str, Sequence[str]], beta: float, whose: str = "") -> list[str]:
    """One sentence for each set of classes."""
    by_classes: dict[tuple[str, ...], list[str]] = {}
    for name, classes in left_out.items():
        by_classes.setdefault(tuple(classes), []).append(name)
    notes = []
    for classes, names in by_classes.items():
        metrics = ", ".join(metric_name(name, beta) for name in names)
        notes.append(f"Classes {_why(names)}, left out of macro {metrics}{whose}: {listing(classes)}.")
    return notes


def _why(names: Sequence[str]) -> str:
    empty = {EVERY_METRIC[name].among for name in names}
    if Among.FLAGGED in empty:
        return "with no rows at all" if Among.POSITIVES in empty else "that were never predicted"
    return "with no true rows" if Among.POSITIVES in empty else "for which it is undefined"
