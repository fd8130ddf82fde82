"""From a batch of predicted and true boxes to its tallies."""

from dataclasses import replace

import numpy as np
import polars as pl

from recallwatch.arrays import Integers, Mask
from recallwatch.config import VERSION_SEGMENT
from recallwatch.detection.box_classes import BACKGROUND
from recallwatch.detection.boxes import is_sound, xywh
from recallwatch.detection.outcomes import Outcomes, find_outcomes
from recallwatch.detection.precision import by_rank
from recallwatch.detection.ranks import fold_matches
from recallwatch.detection.scenes import Scenes, resolve_scenes
from recallwatch.tallies.batch import Layout
from recallwatch.tallies.fold import CELL, Folding, fold_classes, with_class_names
from recallwatch.tallies.rows import Rows, Slices, clean_scores, implied_decisions
from recallwatch.tallies.schema import (
    DAY_COUNTS,
    NEGATIVE,
    NO_SCORE,
    POSITIVE,
    SLICE,
    UNIT,
    UNKNOWN,
    Tallies,
    as_date,
)
from recallwatch.tallies.sums import pack
from recallwatch.tallies.versions import is_live


def fold_boxes(joined: pl.DataFrame, layout: Layout) -> Tallies:
    if joined.is_empty():
        return Tallies.of()
    batch, monitor = resolve_scenes(joined, layout), layout.monitor
    faults = _faults(batch.detections, layout)
    detections = batch.detections.filter(~faults["n_unusable"])
    outcomes = find_outcomes(batch, detections, monitor, len(layout.classes.names))
    live = np.ones(len(batch.images), bool)
    if monitor.live_version:
        versions = Slices(
            layout.slices[VERSION_SEGMENT], batch.images[layout.segment_columns[VERSION_SEGMENT]].to_numpy()
        )
        live = is_live(batch.images, versions, monitor.live_version)
    parts = [Tallies.of(profile=[_profile(batch, faults, live)], label_days=[_label_days(batch, live)])]
    if len(outcomes.image):
        rows, keys = _rows(batch.images, detections, outcomes, layout), batch.images["key"].fill_null(0).to_numpy()
        parts.append(_fold(rows, outcomes, keys, live[outcomes.image], layout, overall=True))
        if not live.all():
            rows = replace(rows, segments={VERSION_SEGMENT: rows.segments[VERSION_SEGMENT]})
            parts.append(_fold(rows, outcomes, keys, ~live[outcomes.image], layout, overall=False))
    return Tallies.stack(parts)


def _faults(detections: pl.DataFrame, layout: Layout) -> dict[str, Mask]:
    scores = detections["score"].to_numpy()
    bad_scores = clean_scores([scores], layout.monitor.predictions.score_type)[2]
    bad_boxes, unknown = ~is_sound(xywh(detections)), detections["class"].to_numpy() < 0
    return {
        "n_bad_scores": bad_scores,
        "n_out_of_range": bad_scores & ~np.isnan(scores),
        "n_bad_boxes": bad_boxes,
        "n_unknown_classes": unknown,
        "n_unusable": bad_scores | bad_boxes | unknown,
    }


def _rows(images: pl.DataFrame, detections: pl.DataFrame, outcomes: Outcomes, layout: Layout) -> Rows:
    """A row for each detection and each missed box, grouped by its class."""
    monitor, image = layout.monitor, outcomes.image
    scores = np.full(len(image), np.nan)
    scores[: len(detections)] = detections["score"].to_numpy()
    days, of_image = np.unique(images["day"].to_numpy().astype(np.int64), return_inverse=True)
    thresholds = np.array([monitor.threshold_on(as_date(day)) for day in days])[of_image][image]
    flagged = implied_decisions([scores], thresholds, single_precision=layout.single_precision)
    segments = {
        segment: Slices(layout.slices[segment], images[column].to_numpy()[image])
        for segment, column in layout.segment_columns.items()
    }
    return Rows(
        days[of_image][image],
        np.maximum(flagged, NEGATIVE),
        outcomes.label,
        outcomes.age,
        [scores],
        monitor.predictions.score_type,
        segments=segments,
        revisions=outcomes.revisions,
        groups={"class": outcomes.class_},
    )


def _fold(rows: Rows, outcomes: Outcomes, keys: Integers, keep: Mask, layout: Layout, *, overall: bool) -> Tallies:
    if not keep.any():
        return Tallies.of()
    names = layout.classes.names
    tallies = fold_classes(rows if keep.all() else rows.where(keep), names, Folding(overall=overall))
    # A box that only an earlier annotation had is in `arrivals` alone.
    bins = tallies["bins"][0].filter((pl.col("bin") != NO_SCORE) | (pl.col("actual") != UNKNOWN))
    arrivals = tallies["arrivals"][0]
    return Tallies.of(
        bins=[bins, _pooled(bins, ["day", *CELL])],
        arrivals=[arrivals, _pooled(arrivals, ["day", *CELL, "age"])],
        ranks=[*tallies["ranks"], _missed_ranks(bins)],
        matches=[with_class_names(frame, names) for frame in _matches(rows, outcomes, keys, keep, overall)],
        confusion=[_confusion(bins)],
    )


def _matches(rows: Rows, outcomes: Outcomes, keys: Integers, keep: Mask, overall: bool) -> list[pl.DataFrame]:
    chosen = np.flatnonzero(keep[outcomes.judged])
    if not len(chosen):
        return []
    day, class_ = rows.day, rows.groups["class"]
    group = pack([day, class_])[0]
    chosen = chosen[by_rank(group[outcomes.judged[chosen]], rows.scores[0][outcomes.judged[chosen]])]
    slicings: dict[str | None, Slices] = {None: Slices([None], np.zeros(len(rows), np.int16))} if overall else {}
    found = []
    for segment, slices in (slicings | rows.segments).items():
        at = chosen[np.argsort(slices.codes[outcomes.judged[chosen]], kind="stable")]
        row = outcomes.judged[at]
        unit = pack([slices.codes[row], group[row]])[0].astype(np.int64)
        cells = fold_matches(
            unit, keys[outcomes.image[row]], rows.scores[0][row], outcomes.hit[at], outcomes.ignored[at]
        )
        first = row[unit.searchsorted(cells["unit"].to_numpy())]  # a row of each unit, to read its keys from
        values = pl.Series("segment_value", slices.values, pl.String).gather(slices.codes[first])
        keyed = cells.with_columns(values, pl.Series("class", class_[first]), day=day[first])
        found.append(keyed.with_columns(segment=pl.lit(segment, pl.String)))
    return found


def _pooled(cells: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    return (
        cells.drop("class")
        .group_by(keys, maintain_order=True)
        .sum()
        .with_columns(pl.lit(None, pl.String).alias("class"))
    )


def _missed_ranks(bins: pl.DataFrame) -> pl.DataFrame:
    """Missed boxes rank below every score, so that a curve's recall counts them."""
    cell = {"scores": pl.lit(-np.inf), "positives": pl.col("weight"), "negatives": pl.lit(0.0), "tied": pl.lit(True)}
    missed = bins.filter(bin=NO_SCORE).with_columns(**cell)
    return missed.select("day", *UNIT, *(pl.concat_list(name) for name in cell))


def _confusion(bins: pl.DataFrame) -> pl.DataFrame:
    actual, flagged, background = pl.col("actual"), pl.col("flagged") == POSITIVE, pl.lit(BACKGROUND)
    return (
        bins.filter(flagged | (actual == POSITIVE))
        .group_by(
            "day",
            *SLICE,
            actual=pl.when(actual == POSITIVE).then("class").when(actual == NEGATIVE).then(background),
            predicted=pl.when(flagged).then("class").otherwise(background),
        )
        .agg(pl.col("n", "weight").sum())
    )


def _profile(batch: Scenes, faults: dict[str, Mask], live: Mask) -> pl.DataFrame:
    """A prediction is a detection, or an image with none."""
    n, of_detection = batch.images["n"].to_numpy(), batch.detections["image"].to_numpy()
    counts = dict.fromkeys(DAY_COUNTS, np.zeros_like(n))
    counts |= {name: np.bincount(of_detection[mask], minlength=len(n)) for name, mask in faults.items()}
    counts["n_predictions"], counts["n_missing_ids"] = n, n * batch.images["key"].is_null().to_numpy()
    counts["n_unusable"] = np.maximum(counts["n_unusable"], counts["n_missing_ids"])
    stated = batch.scenes.filter("stated")
    for name, scenes in (("n_matched", stated), ("n_early_labels", stated.filter(pl.col("age") < 0))):
        counts[name] = n * (np.bincount(scenes["image"].to_numpy(), minlength=len(n)) > 0)
    counts = {name: values * live for name, values in counts.items()} | {"n_shadow": n * ~live}
    return pl.DataFrame({"day": batch.images["day"], **counts}).group_by("day").sum()


def _label_days(batch: Scenes, live: Mask) -> pl.DataFrame:
    """An annotation labels all of its image's predictions, and its true boxes are the positives."""
    image = batch.scenes["image"].to_numpy()
    totals = {
        "n_labeled": batch.images["n"].to_numpy()[image],
        "n_positive": np.bincount(batch.truths.filter(~pl.col("crowd"))["scene"].to_numpy(), minlength=len(image)),
        "n_bad_labels": batch.scenes["n_bad"].to_numpy(),
    }
    is_first = np.diff(image.astype(np.int64), prepend=-1) != 0
    changes = {
        name: np.where(is_first, total, np.diff(total, prepend=0)) * live[image] for name, total in totals.items()
    }
    dated = batch.scenes.select("day", label_day=pl.col("day") + pl.col("age"))
    return dated.with_columns(**changes).group_by("day", "label_day").sum()
