"""The one authority on time zones: the rules in the `tzdata` package.

The operating system, polars and DuckDB each carry rules of their own, of different ages, and two of them can put one
row on two days. So none of them is asked. `files.wall_clock` applies the offsets found here to whole columns.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

# The rules are reliable from 1970 on. Beyond either of these years, a column keeps the offset that the zone has there.
_FIRST_SECOND, _LAST_SECOND = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (1970, 2100))
_SECONDS_BETWEEN_LOOKS = 5 * 24 * 60 * 60  # no zone changes its clocks twice within six days


@dataclass(frozen=True)
class Era:
    """A stretch of time in which a zone's clocks are not changed."""

    start: int  # in seconds since 1970
    offset: int  # in seconds east of UTC
    abbreviation: str


@cache
def zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="ascii").split())


@cache
def zone(name: str) -> ZoneInfo:
    """Use this in place of `ZoneInfo(name)`, which prefers the operating system's rules."""
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as rules:
        return ZoneInfo.from_file(rules, key=name)


def moment_text(moment: datetime) -> str:
    """To the minute, with its zone if it has one."""
    return f"{moment:%Y-%m-%d %H:%M %Z}".strip()


@cache
def eras(name: str) -> tuple[Era, ...]:
    """In order. `zoneinfo` does not list them, so they are found by looking every few days, and then by bisection."""
    rules = zone(name)

    def clocks_at(second: int) -> tuple[int, str]:
        local = datetime.fromtimestamp(second, rules)
        return int((local.utcoffset() or timedelta()).total_seconds()), local.tzname() or ""

    current = clocks_at(_FIRST_SECOND)
    found = [Era(_FIRST_SECOND, *current)]
    for look in range(_FIRST_SECOND, _LAST_SECOND, _SECONDS_BETWEEN_LOOKS):
        while clocks_at(look) != current:
            before, after = max(look - _SECONDS_BETWEEN_LOOKS, found[-1].start), look
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if clocks_at(middle) == current else (before, middle)
            current = clocks_at(after)
            found.append(Era(after, *current))
    return tuple(found)
