"""Evening out the classes of a training set."""

import importlib
from typing import Any

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.errors import InputError, listing

NEIGHBOURS = 5
MOST_CATEGORIES = 1_000  # over all categorical features, each of which becomes a dimension of the distance


def imblearn(module: str) -> Any:
    try:
        return importlib.import_module(f"imblearn.{module}")
    except ImportError:
        raise InputError(
            "This method needs imbalanced-learn. Install recallwatch with its `rebalance` extra "
            "(pip install 'recallwatch[rebalance]'), or use --method weights."
        ) from None


def undersampled(labels: Integers, wanted: dict[int, int], seed: int) -> Integers:
    """The rows to keep, in their order."""
    sampler = imblearn("under_sampling").RandomUnderSampler(sampling_strategy=wanted, random_state=seed)
    sampler.fit_resample(np.zeros((len(labels), 1), np.int8), labels)
    return np.sort(sampler.sample_indices_)


def synthesised(
    features: pl.DataFrame, labels: Integers, wanted: dict[int, int], seed: int
) -> tuple[pl.DataFrame, Integers]:
    """New rows by SMOTE, with their labels. Text and booleans take the commonest value among a row's neighbours."""
    numeric = [name for name, kind in features.schema.items() if kind.is_numeric()]
    categorical = [name for name in features.columns if name not in numeric]
    numbers = features.select(numeric).to_numpy().astype(np.float64).reshape(len(features), len(numeric))
    categories = {name: features[name].unique().sort() for name in categorical}
    _refuse_unfit(
        features,
        [name for name, column in zip(numeric, numbers.T, strict=True) if not np.isfinite(column).all()],
        categories,
    )
    # Neighbours are found by distance, which the feature with the largest units would otherwise decide.
    centre, spread = numbers.mean(axis=0), np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1)
    codes = [values.search_sorted(features[name]).to_numpy() for name, values in categories.items()]
    matrix = np.column_stack([(numbers - centre) / spread, *codes])

    samplers, counts = imblearn("over_sampling"), np.bincount(labels)
    settings = {"sampling_strategy": wanted, "random_state": seed}
    settings["k_neighbors"] = int(min(NEIGHBOURS, min(counts[code] for code in wanted) - 1))
    if numeric and categorical:
        sampler = samplers.SMOTENC(list(range(len(numeric), matrix.shape[1])), **settings)
    else:
        sampler = (samplers.SMOTE if numeric else samplers.SMOTEN)(**settings)
    made, made_labels = (part[len(labels) :] for part in sampler.fit_resample(matrix, labels))

    columns = {}
    for name, column in zip(numeric, (made[:, : len(numeric)] * spread + centre).T, strict=True):
        # A fraction in a column of whole numbers would give a made row away.
        columns[name] = pl.Series(column if features[name].dtype.is_float() else column.round()).cast(
            features[name].dtype
        )
    for (name, values), column in zip(categories.items(), made[:, len(numeric) :].T, strict=True):
        columns[name] = values.gather(column.astype(np.int64))
    return pl.DataFrame(columns).select(features.columns), made_labels


def _refuse_unfit(features: pl.DataFrame, incomplete: list[str], categories: dict[str, pl.Series]) -> None:
    other = "or use --method undersample or weights"
    if incomplete:
        raise InputError(
            f"SMOTE cannot interpolate the missing or infinite values in {listing(incomplete)}. Fill them, {other}."
        )
    if timed := [name for name in categories if features[name].dtype.is_temporal()]:
        raise InputError(f"SMOTE cannot interpolate the times in {listing(timed)}. Make them numbers, {other}.")
    if sum(map(len, categories.values())) > MOST_CATEGORIES:
        largest = max(categories, key=lambda name: len(categories[name]))
        raise InputError(
            f"Feature {largest!r} has {len(categories[largest]):,} different values, and SMOTE takes "
            f"{MOST_CATEGORIES:,} in all. Leave it out, {other}."
        )
