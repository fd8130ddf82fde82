"""An object detector. Matched boxes are tallied as a classifier's rows are, and ranked as COCO does."""

from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from recallwatch.catalog import EVERY_METRIC, metric_names
from recallwatch.config import Monitor
from recallwatch.config.decisions import DecisionSettings
from recallwatch.detection.box_classes import BACKGROUND
from recallwatch.detection.box_feed import survey_detector
from recallwatch.detection.ranks import with_pooled_precisions, with_window_precisions
from recallwatch.kinds.kind import OF_A_CLASS, Kind
from recallwatch.metrics import totals
from recallwatch.metrics.formulas import class_averages, class_metrics, ratio
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import Feed
from recallwatch.sources.workspace import Workspace
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.schema import SCHEMAS, Tallies

_NO_RANKS = SCHEMAS["ranks"].to_frame()
_BOUNDS = metric_names(lambda metric: metric.bound_of is not None)
_WITHOUT_MEANING = metric_names(lambda metric: "detection" not in metric.kinds)


class Detector(Kind):
    name = "detection"
    columns = tuple(EVERY_METRIC)
    ranked_by = "matches"
    scores_every_positive = False  # a missed box has no score
    has_matrix = False

    def survey(self, workspace: Workspace, monitor: Monitor, horizon: Horizon, learned: Mapping[str, str]) -> Feed:
        return survey_detector(workspace, monitor, horizon, learned)

    def window_sums(
        self, bins: pl.DataFrame, ranks: pl.DataFrame, first: date, last: date, windows: Sequence[int]
    ) -> pl.DataFrame:
        return with_window_precisions(totals.window_sums(bins, _NO_RANKS, first, last, windows), ranks)

    def pooled_sums(self, bins: pl.DataFrame, ranks: pl.DataFrame) -> pl.DataFrame:
        return with_pooled_precisions(totals.pooled_sums(bins, _NO_RANKS), ranks)

    def formulas_applied(self, sums: pl.DataFrame, settings: DecisionSettings, keys: Sequence[str]) -> pl.DataFrame:
        """The headline averages over classes, and pools their counts and calibration."""
        rows = sums.with_columns(**class_metrics(settings.beta, None)).with_columns(
            # A missed box is a row of the tallies, but no prediction. Boxes have no weights.
            n="scored_weight",
            n_labeled="judged_weight",
            flag_rate=ratio(pl.col("flagged_weight"), pl.col("scored_weight")),
        )
        of_classes, averages = rows.filter(OF_A_CLASS), class_averages(self.name, settings.beta)
        pooled = rows.filter(~OF_A_CLASS).drop(*averages, *_BOUNDS, strict=False)
        headline = pooled.join(of_classes.group_by(keys).agg(**averages), on=keys, nulls_equal=True)
        return pl.concat([headline, of_classes], how="diagonal").drop(_WITHOUT_MEANING, strict=False)

    def stored_classes(self, monitor: Monitor, tallies: Tallies) -> Classes:
        return Classes((*tallies.bins["class"].drop_nulls().unique().sort(), BACKGROUND), binary=False)
