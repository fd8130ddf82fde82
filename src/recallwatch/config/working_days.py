"""The days on which a model is expected to predict."""

from datetime import date
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from recallwatch.config.base import Section, as_list
from recallwatch.errors import listing, suggestion


def _holiday(given: Any) -> date | str:
    """A date, or the code of a country with an optional region, such as "US" or "DE-BY"."""
    if type(given) is date:
        return given
    if not isinstance(given, str):
        raise ValueError(f'{given} is no holiday. Write a country code such as "US", or a date such as 2026-12-24')
    if given[:1].isdigit():
        try:
            return date.fromisoformat(given)
        except ValueError:
            raise ValueError(f"{given!r} is no date. Write it as 2026-12-24") from None
    return _known_place(given.strip())


def _known_place(code: str) -> str:
    import holidays  # only monitors that name a country pay for the import

    country, _, region = code.partition("-")
    country = country.upper()
    if country not in holidays.registry.EntityLoader.get_country_codes():
        raise ValueError(f'unknown country {code!r}. Use an ISO code such as "US", or with a region "DE-BY"')
    if not region:
        return country
    regions = {name.casefold(): name for name in holidays.country_holidays(country).subdivisions}
    if region.casefold() not in regions:
        known = list(regions.values())
        cure = f"Regions: {listing(known)}" if known else f'Write "{country}" alone'
        raise ValueError(f"{country} has no region {region!r}.{suggestion(region, known)} {cure}")
    return f"{country}-{regions[region.casefold()]}"


@cache
def _public_holidays(code: str, first_year: int, last_year: int) -> frozenset[date]:
    import holidays

    country, _, region = code.partition("-")
    return frozenset(holidays.country_holidays(country, region or None, years=range(first_year, last_year + 1)))


def _holidays(given: Any) -> tuple[date | str, ...]:
    return tuple(map(_holiday, as_list(given)))


class CalendarSettings(Section):
    cadence: Literal["daily", "weekly", "monthly"] | None = None  # learned, unless set
    holidays: Annotated[tuple[str | date, ...], BeforeValidator(_holidays)] = ()

    def holidays_between(self, first: date, last: date) -> set[date]:
        days: set[date] = set()
        for entry in self.holidays:
            days |= _public_holidays(entry, first.year, last.year) if isinstance(entry, str) else {entry}
        return {day for day in days if first <= day <= last}
