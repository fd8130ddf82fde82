"""From joined source rows, which may repeat a prediction or a label, to one row for each prediction.

A joined row has `key` (the id as 64 bits; null if there is none), `day`, `at`, `label`, `label_at`, `age` and the
prediction's other columns. A null `label` withdraws an earlier one, unless `label_at` is null too: then none matched.
A later label corrects an earlier one. With a column of reviewers it corrects only its own reviewer's, and they vote.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from recallwatch.tallies.rows import Revisions
from recallwatch.tallies.schema import BAD, UNKNOWN
from recallwatch.tallies.votes import RELABELED, REVIEWER, VOTES, majority

_LABEL_COLUMNS = cs.starts_with("label") | cs.by_name("age")
_PREDICTION = ("key", "day")
_IS_LATEST = pl.col("until").is_null()


def resolve_repeats(joined: pl.DataFrame, version: str | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each prediction with its latest label, and the earlier labels of each `key` and `day`.

    `version` names the column that tells apart predictions that share an id and a day. If some id repeats, the
    predictions gain the column VOTES where there are reviewers, and RELABELED where there are none.
    """
    earlier = pl.Schema({"key": joined["key"].dtype, "day": joined["day"].dtype, "label": joined["label"].dtype})
    keys = joined["key"].drop_nulls().to_numpy()
    keys = keys[:0] if (keys[1:] > keys[:-1]).all() else np.sort(keys)
    repeated_keys = keys[1:][keys[1:] == keys[:-1]]
    if not len(repeated_keys):
        return joined, earlier.to_frame()
    is_repeated = joined["key"].is_in(pl.Series(repeated_keys).implode()).fill_null(False)
    repeated = joined.filter(is_repeated)
    if REVIEWER in repeated:
        verdicts = _label_states(repeated.with_columns(pl.col(REVIEWER).fill_null("")), [*_PREDICTION, REVIEWER])
        states = _majority_states(verdicts)
        latest = states.filter(_IS_LATEST).join(_votes(verdicts), on=_PREDICTION, how="left")
    else:
        states = _label_states(repeated, _PREDICTION)
        stated = pl.col("label").filter(pl.col("label") >= 0)
        differing = repeated.group_by(_PREDICTION).agg((stated.min() != stated.max()).alias(RELABELED))
        latest = states.filter(_IS_LATEST).join(differing, on=_PREDICTION)
    identity = [*_PREDICTION, *([version] if version else [])]
    predictions = repeated.drop(_LABEL_COLUMNS)
    # Sorting on every column settles a tie in time by content, so that the order of rows does not matter.
    order = ["at", *(name for name, kind in predictions.schema.items() if name != "at" and not kind.is_nested())]
    predictions = predictions.sort(order).unique(identity, keep="last")
    resolved = predictions.join(latest.drop("until"), on=_PREDICTION, how="left")
    resolved = resolved.with_columns(pl.col("age").fill_null(0))
    return (
        pl.concat([joined.filter(~is_repeated), resolved], how="diagonal", rechunk=True),
        states.filter(~_IS_LATEST).select(*earlier, since="age", until="until"),
    )


def revisions_of(predictions: pl.DataFrame, earlier: pl.DataFrame) -> Revisions:
    """The earlier labels that `resolve_repeats` gives, by the `index` of each prediction's `key` and `day`."""
    found = predictions.join(earlier, on=_PREDICTION)
    return Revisions(*(found[name].to_numpy().astype(np.int32) for name in ("index", "label", "since", "until")))


def _label_states(repeated: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """For each group, the label in force at the end of each age at which one came, and the age `until` which it stood.

    Labels that differ and came at the same moment give BAD, since none of them is the correction.
    """
    label = pl.col("label")
    stated, further = label.filter(label != UNKNOWN), cs.starts_with("label_").exclude("label_at", REVIEWER)
    moments = (
        repeated.filter(label.is_not_null() | pl.col("label_at").is_not_null())
        .group_by(*by, "age", "label_at")
        .agg(further.max(), lowest=stated.min(), label=stated.max())
    )
    agreed = pl.when(pl.col("lowest") != label).then(BAD).otherwise(label.fill_null(UNKNOWN))
    return _last_of_each_age(moments.with_columns(label=agreed.cast(repeated["label"].dtype)).drop("lowest"), by)


def _last_of_each_age(labels: pl.DataFrame, by: Sequence[str], *tie_breakers: str) -> pl.DataFrame:
    is_followed = pl.all_horizontal(pl.col(name) == pl.col(name).shift(-1) for name in by)
    return (
        labels.sort(*by, "age", "label_at", *tie_breakers)
        .unique([*by, "age"], keep="last", maintain_order=True)
        .with_columns(until=pl.when(is_followed).then(pl.col("age").shift(-1)))
    )


def _majority_states(verdicts: pl.DataFrame) -> pl.DataFrame:
    """A prediction's states from those of its reviewers. Its further label columns are those of the latest verdict."""
    moment, age = [*_PREDICTION, "age"], pl.col("age")
    states = _last_of_each_age(verdicts, _PREDICTION, REVIEWER).drop("label")
    stands = (pl.col("since") <= age) & (_IS_LATEST | (age < pl.col("until")))
    counts = (
        states.lazy()
        .select(moment)
        .join(verdicts.lazy().select(*_PREDICTION, "until", since="age", verdict="label"), on=_PREDICTION)
        .filter(stands)
        .group_by(*moment, "verdict")
        .agg(n=pl.len())
        .collect()
    )
    return states.join(majority(counts, moment), on=moment, how="left").with_columns(pl.col("label").fill_null(UNKNOWN))


def _votes(verdicts: pl.DataFrame) -> pl.DataFrame:
    votes = verdicts.filter(_IS_LATEST, pl.col("label") >= 0)
    listed = votes.group_by(_PREDICTION).agg(pl.struct(reviewer=REVIEWER, verdict="label").alias(VOTES))
    return listed.filter(pl.col(VOTES).list.len() > 1)
