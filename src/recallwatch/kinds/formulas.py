"""How a monitor's metrics come from its tallies: as a classifier's, or as a detector's."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from recallwatch.config import Monitor
from recallwatch.detection import metrics as detector
from recallwatch.metrics import windows as classifier


@dataclass(frozen=True)
class Formulas:
    ranked_by: str  # the tally that the first and the last of these take beside `bins`
    window_sums: Callable[..., pl.DataFrame]
    apply_formulas: Callable[..., pl.DataFrame]
    pooled_metrics: Callable[..., pl.DataFrame]


def formulas_of(monitor: Monitor) -> Formulas:
    tally, module = ("matches", detector) if monitor.task == "detection" else ("ranks", classifier)
    return Formulas(tally, module.window_sums, module.apply_formulas, module.pooled_metrics)
