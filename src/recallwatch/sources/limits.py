"""How many slices and classes a monitor may have, and how long their names may be."""

from collections.abc import Collection, Iterable, Mapping

from recallwatch.config import Monitor
from recallwatch.errors import InputError
from recallwatch.tallies.classes import MAX_CLASSES

# A name is stored in every row of its slice or class, and shown in the report and in pages.
MAX_NAME_CHARACTERS = 500

# For each segment its slices, and for None the classes, each with whether it stays once the days are stored anew.
StoredNames = Mapping[str | None, Mapping[str, bool]]


def refuse_long_names(names: Iterable[str | None], described: str, cure: str) -> None:
    for name in names:
        if name and len(name) > MAX_NAME_CHARACTERS:
            raise InputError(
                f"{described} has over {MAX_NAME_CHARACTERS} characters, which is the limit. "
                f"It begins {name[:40]!r}. {cure}."
            )


def refuse_too_many(
    monitor: Monitor, slices: Mapping[str, Collection[str | None]], classes: Collection[str], stored: StoredNames
) -> None:
    """Holds the days that are being read to the limits, together with those that stay stored."""
    for segment, values in slices.items():
        if n := _too_many(values, stored.get(segment, {}), monitor.max_slices):
            raise InputError(
                f"Segment {segment!r} would have {n:,} slices over the monitor's history, and the limit is "
                f"{monitor.max_slices:,}. To keep every slice, raise max_slices on the monitor. Otherwise group the "
                "column's values in a view or query, or remove it from segments."
            )
    if n := _too_many(classes, stored.get(None, {}), MAX_CLASSES):
        raise InputError(
            f"The monitor would have {n:,} classes over its history, and the limit is {MAX_CLASSES:,}. Group the "
            "classes in a view or query, or go on under another monitor name: the stored days stay under this one."
        )


def _too_many(values: Collection[str | None], stored: Mapping[str, bool], limit: int) -> int | None:
    """`values` alone were held to the limit when they were found. A history that is past it may go on, but not grow."""
    read = set(values) - {None}
    n = len(read.union(name for name, stays in stored.items() if stays))
    return n if n > max(limit, len(stored), len(read)) else None
