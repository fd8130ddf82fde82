"""From joined source rows, which may repeat a prediction or a label, to one row for each prediction.

A joined row has `key` (the id as 64 bits; null if there is none), `day`, `at`, `label`, `label_at`, `age` and the
prediction's other columns. A null `label` withdraws an earlier one, unless `label_at` is null too: then none matched.
"""

import numpy as np
import polars as pl
import polars.selectors as cs

from recallwatch.tallies.schema import BAD, UNKNOWN

_LABEL_COLUMNS = cs.starts_with("label") | cs.by_name("age")


def resolve_repeats(joined: pl.DataFrame, version: str | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each prediction with its latest label, and the earlier labels of each `key` and `day`.

    `version` names the column that tells apart predictions that share an id and a day.
    """
    earlier = pl.Schema({"key": joined["key"].dtype, "day": joined["day"].dtype, "label": joined["label"].dtype})
    keys = joined["key"].drop_nulls().to_numpy()
    keys = keys[:0] if (keys[1:] > keys[:-1]).all() else np.sort(keys)
    repeated_keys = keys[1:][keys[1:] == keys[:-1]]
    if not len(repeated_keys):
        return joined, earlier.to_frame()
    is_repeated = joined["key"].is_in(pl.Series(repeated_keys).implode()).fill_null(False)
    repeated = joined.filter(is_repeated)
    states = _label_states(repeated)
    latest = states.filter(pl.col("until").is_null()).select("key", "day", _LABEL_COLUMNS)
    identity = ["key", "day", *([version] if version else [])]
    predictions = repeated.drop(_LABEL_COLUMNS)
    # Sorting on every column settles a tie in time by content, so that the order of rows does not matter.
    order = ["at", *(name for name, kind in predictions.schema.items() if name != "at" and not kind.is_nested())]
    predictions = predictions.sort(order).unique(identity, keep="last")
    resolved = predictions.join(latest, on=["key", "day"], how="left").with_columns(pl.col("age").fill_null(0))
    return (
        pl.concat([joined.filter(~is_repeated), resolved.select(joined.columns)], rechunk=True),
        states.filter(pl.col("until").is_not_null()).select(*earlier, since="age", until="until"),
    )


def _label_states(repeated: pl.DataFrame) -> pl.DataFrame:
    """The label in force at the end of each age at which one came, and the age `until` which it stood."""
    label = pl.col("label")
    stated = label.filter(label != UNKNOWN)
    return (
        repeated.filter(label.is_not_null() | pl.col("label_at").is_not_null())
        .group_by("key", "day", "age", "label_at")
        .agg(cs.starts_with("label_extra").max(), lowest=stated.min(), label=stated.max())
        .with_columns(
            label=pl.when(pl.col("lowest") != label)
            .then(BAD)
            .otherwise(label.fill_null(UNKNOWN))
            .cast(repeated["label"].dtype)
        )
        .sort("key", "day", "age", "label_at")
        .unique(["key", "day", "age"], keep="last", maintain_order=True)
        .with_columns(
            until=pl.when((pl.col("key") == pl.col("key").shift(-1)) & (pl.col("day") == pl.col("day").shift(-1))).then(
                pl.col("age").shift(-1)
            )
        )
    )
