"""Earlier days to fit on, and later days to judge on."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.config.base import Section
from recallwatch.errors import InputError
from recallwatch.tallies.schema import as_date, as_number

DEFAULT_TEST_SHARE = 0.3


class HeldOutDays(Section):
    test_from: date | None = None
    test_share: Annotated[float, Field(ge=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.test_from and self.test_share is not None:
            raise ValueError("--test-from and --test-share are given together. Keep one of them")
        return self


@dataclass(frozen=True)
class Split:
    earlier: Sample
    later: Sample


def split_by_time(sample: Sample, holdout: HeldOutDays) -> Split:
    """At the start of `test_from`, or of the day that leaves the share of labelled rows nearest to `test_share`."""
    if not sample.dated:
        raise InputError("Splitting into earlier and later days needs each row's time. Name its column with --time.")
    labeled = sample.rows.day[sample.rows.label >= 0].astype(np.int64)
    if not len(labeled) or labeled.min() == labeled.max():
        raise InputError(
            "Splitting into earlier and later days needs labelled rows on two days or more. Give more days."
        )
    first, last = int(labeled.min()), int(labeled.max())
    if holdout.test_from:
        cut = as_number(holdout.test_from)
        if not first < cut <= last:
            raise InputError(
                f"--test-from {holdout.test_from} leaves one side without labels. "
                f"Choose a day from {as_date(first + 1)} to {as_date(last)}."
            )
    else:
        share_after = 1 - np.cumsum(np.bincount(labeled - first))[:-1] / len(labeled)
        cut = first + 1 + int(np.abs(share_after - (holdout.test_share or DEFAULT_TEST_SHARE)).argmin())
    return Split(sample.where(sample.rows.day < cut), sample.where(sample.rows.day >= cut))


def period(sample: Sample) -> Result:
    day = sample.rows.day
    return Result(
        first_day=as_date(day.min()) if sample.dated else None,
        last_day=as_date(day.max()) if sample.dated else None,
        n=len(day),
        n_labeled=int(np.count_nonzero(sample.rows.label >= 0)),
    )
