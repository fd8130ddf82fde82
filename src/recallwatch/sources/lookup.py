"""A left join for ids that count up: an array with a place for each id, at a tenth of a hash table's cost."""

import numpy as np
import polars as pl

MOST_IDS_PER_ROW = 8  # with wider gaps between ids the array would be mostly empty


def look_up_labels(predictions: pl.DataFrame, labels: pl.DataFrame, lowest: int, highest: int) -> pl.DataFrame:
    """Both sides have a `key` from `lowest` to `highest`, which for a prediction may be null."""
    nowhere = highest - lowest + 1
    place = (labels["key"] - lowest).to_numpy()
    numbers = np.arange(len(labels), dtype=np.uint32)
    number_at = np.full(nowhere + 1, len(labels), np.uint32)
    number_at[place] = numbers
    found = number_at.take((predictions["key"] - lowest).fill_null(nowhere).to_numpy())
    with_no_label = labels.drop("key").vstack(labels.drop("key").clear(1)).rechunk()
    joined = predictions.hstack(with_no_label[pl.Series(found)])
    overwritten = number_at.take(place) != numbers  # each id's other labels
    if overwritten.any():
        return joined.vstack(predictions.join(labels.filter(overwritten), on="key"))
    return joined
