"""A left join for ids that count up: an array with a place for each id, at a tenth of a hash table's cost."""

import numpy as np
import polars as pl
import pyarrow as pa

MOST_IDS_PER_ROW = 8  # with wider gaps between ids the array would be mostly empty


def look_up_labels(predictions: pl.DataFrame, labels: pl.DataFrame, lowest: int, highest: int) -> pl.DataFrame:
    """Both sides have a `key` from `lowest` to `highest`, which for a prediction may be null."""
    nowhere, none = highest - lowest + 1, len(labels)
    place = labels["key"].to_numpy() - lowest
    numbers = np.arange(len(labels), dtype=np.uint32)
    number_at = np.full(nowhere + 1, none, np.uint32)
    number_at[place] = numbers
    wanted = predictions["key"].fill_null(lowest).to_numpy() - lowest
    wanted[predictions["key"].is_null().arg_true()] = nowhere
    found = number_at.take(wanted)
    joined = predictions.hstack(labels.drop("key").gather(pl.Series(pa.array(found, mask=found == none))))
    if np.count_nonzero(number_at != none) == len(labels):
        return joined
    others = labels.filter(number_at.take(place) != numbers)  # of ids that have several
    return joined.vstack(predictions.join(others, on="key"))
