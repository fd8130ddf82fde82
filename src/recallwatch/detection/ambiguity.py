"""Refusing tables of boxes that could be read in two ways, one of which would give wrong figures."""

from datetime import timedelta

import polars as pl

from recallwatch.detection.box_binding import BoxBinding
from recallwatch.detection.box_columns import IS_BOX
from recallwatch.errors import InputError, listing
from recallwatch.sources.id_sample import RECURRING_SHARE, is_sampled, sample_ids

MOST_UNLISTED_SHARE = 0.01
_LEAST_CASES = 10  # fewer make a rule only if they are most of the images
_RECENT_DAYS = 7
_HEAD_ROWS = 10_000
# Where nine boxes in ten end before the first, they are fractions of their images. Beyond the second, they are pixels.
_LARGEST_FRACTION, _LEAST_PIXELS = 1.1, 5


def refuse_unclear_images(binding: BoxBinding, days: pl.DataFrame) -> None:
    """A sample of ids, each with all its rows, shows whether an id and a time single out one image."""
    monitor, names, n_rows = binding.monitor, binding.ids.names, int(days["n"].sum())
    key, day, dated = binding.ids.key, binding.clock.local, f'(FROM ({binding.predictions}) WHERE "at" IS NOT NULL)'
    sample = sample_ids(binding.workspace, dated, n_rows, key=key, day=day, version=binding.version, may_recur=True)
    if sample.recurs:
        raise InputError(
            f"The ids in {listing(names)} recur on several days, so an annotation cannot be tied to one image. "
            f"Use a composite id such as id = [{names[0]!r}, 'camera'] on both sides."
        )
    if not monitor.live_version:
        sample.refuse_shadows()
    stamp = '("at", box_at)' if "box_at" in binding.prediction_columns else '"at"'
    values = "".join(f", count(DISTINCT [{column}]) AS {column}" for column in binding.segments.values())
    most = "".join(f", max({column}) AS {column}" for column in binding.segments.values())
    images = binding.workspace.frame(
        f"SELECT key, day, version, sum(n)::BIGINT AS n_rows, count(*) AS n_times{most} FROM ("
        f"  SELECT {key} AS key, {day}::DATE AS day, {binding.version or 'NULL'}::VARCHAR AS version, "
        f"  count(*) AS n{values} FROM {dated} "
        f"  WHERE {is_sampled(key, n_rows)} GROUP BY key, day, version, {stamp}) GROUP BY ALL"
    )
    several = images.filter(pl.col("n_rows") > 1)
    if not monitor.predictions.is_set("repeats") and _is_the_rule(several["n_times"] > 1):
        raise InputError(
            "The detections of one image often have different times. If each box is logged on its own, set "
            'predictions.repeats = "add". If the detector ran again, set it to "replace". If they are different '
            f"images, use a composite id such as id = [{names[0]!r}, 'camera'] on both sides."
        )
    for segment, column in binding.segments.items():
        if _is_the_rule(several[column] > 1):
            raise InputError(
                f"Segment column {binding.segment_names[segment]!r} differs between the rows of one image, so a "
                "missed box would belong to no slice. Keep only columns that describe the whole image in segments."
            )


def refuse_unclear_annotations(binding: BoxBinding, n_rows: int) -> None:
    if not binding.label_clock or binding.monitor.labels.is_set("repeats"):
        return
    ids = binding.ids.listed
    revised = binding.workspace.connection.sql(
        f"SELECT min(label_at) < max(label_at) FROM ({binding.labels}) "
        f"WHERE {is_sampled(binding.ids.key, n_rows)} GROUP BY {ids} HAVING count(*) > 1"
    ).pl()
    if _is_the_rule(revised.to_series()):
        raise InputError(
            "The true boxes of one image often have different times. If each box is saved as it is drawn, set "
            'labels.repeats = "add". If a later annotation holds all of an image\'s boxes again, set it to "replace".'
        )


def _is_the_rule(cases: pl.Series) -> bool:
    n = int(cases.sum())
    return n > len(cases) / 2 or (n >= _LEAST_CASES and n > RECURRING_SHARE * len(cases))


def refuse_mixed_units(binding: BoxBinding) -> None:
    extents = [
        binding.workspace.connection.sql(
            f"SELECT quantile_disc(greatest(x + width, y + height), [0.1, 0.9]) "
            f"FROM (FROM ({query}) WHERE isfinite(x + y + width + height) LIMIT {_HEAD_ROWS})"
        ).fetchall()[0][0]
        for query in (binding.detections, binding.labels)
    ]
    for (shares, pixels), names in ((extents, ("Predicted", "true")), (extents[::-1], ("True", "predicted"))):
        if shares and pixels and 0 < shares[1] < _LARGEST_FRACTION and pixels[0] > _LEAST_PIXELS:
            raise InputError(
                f"{names[0]} boxes lie within 0 to 1 and {names[1]} boxes are in pixels, so none can match. "
                "Bring both to the same unit in a view or query."
            )


def count_unknown_images(binding: BoxBinding, *, old_ones_removed: bool) -> int:
    """How many images have boxes and no row that dates them.

    Where nothing shows that images with no detections are logged, these may be such images. Leaving out their missed
    boxes would flatter recall, so more than a stray few are refused.
    """
    monitor, connection, ids = binding.monitor, binding.workspace.connection, binding.ids.listed
    boxed = f"SELECT {ids} FROM ({binding.labels})"
    if monitor.images:
        boxed += f" UNION ALL SELECT {ids} FROM ({binding.detections})"
    unknown = (
        f"SELECT DISTINCT {ids} FROM ({boxed}) ANTI JOIN (SELECT DISTINCT {ids} FROM ({binding.images})) USING ({ids})"
    )
    found = connection.sql(f"SELECT count(*), min(concat_ws(', ', {ids})) FROM ({unknown})").fetchall()[0]
    count, example = int(found[0]), found[1]
    if not count or monitor.images or monitor.predictions.lists_every_image:
        return count
    if connection.sql(f"FROM ({binding.predictions}) WHERE NOT {IS_BOX} AND score IS NULL LIMIT 1").fetchall():
        return count
    periods = [] if old_ones_removed else ["true"]
    if clock := binding.label_clock:
        through = binding.horizon.through
        periods.append(clock.within_span(through - timedelta(_RECENT_DAYS - 1), through))
    for period in periods:
        n_annotated, n_unlisted = connection.sql(
            f"SELECT count(*), count(unlisted) FROM (SELECT DISTINCT {ids} FROM ({binding.labels}) WHERE {period}) "
            f"LEFT JOIN (SELECT *, true AS unlisted FROM ({unknown})) USING ({ids})"
        ).fetchall()[0]
        if n_unlisted > MOST_UNLISTED_SHARE * n_annotated:
            raise InputError(
                f"Annotated images have no row in the predictions ({count:,}, such as {example!r}). If the detector "
                "found nothing on them, their misses need a day: log one row with no class, score or box for each "
                f"such image, or name a table of all images and their times under [monitors.{monitor.name}.images]. "
                "If it never saw them, check the ids, and set predictions.lists_every_image = true."
            )
    return count
