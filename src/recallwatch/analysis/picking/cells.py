"""Rows that are alike for sampling, and what labelling them would add to each recall that is asked about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recallwatch.analysis.picking.earlier import Earlier
from recallwatch.analysis.picking.guesses import guess_positive
from recallwatch.analysis.sample import Sample
from recallwatch.arrays import Floats, Integers, Mask
from recallwatch.errors import InputError

_STEPS_PER_LOG = 4  # rows of one cell differ in their best chance by about an eighth, which costs next to nothing
_MOST_ENTRIES = 10_000_000  # cells times classes; each of a dozen arrays has this many


class Squares(NamedTuple):
    """Sums of the rows' own squared weights, for each cell."""

    unlabelled: Floats
    labelled: Floats
    by_earlier: Floats  # of the labelled rows, times their earlier weight
    by_earlier_sq: Floats  # and times its square


@dataclass(frozen=True)
class Cells:
    """Arrays are [cell, class] unless they say otherwise. A binary model has one class."""

    of_row: Integers
    n_open: Floats  # [cell]: the rows that could be picked
    is_covered: Mask  # [cell]: whether an earlier weighted sample stands for its rows
    is_caught: Mask  # whether the cell's decision is the class
    positives: Floats  # how many the guess expects, by the rows' own weights
    positives_sq: Squares
    rows: Floats  # [cell, 1], as are its squares
    rows_sq: Squares
    slices: list[tuple[str | None, str | None]]  # each segment and value, after (None, None) for all rows
    members: Any  # a sparse [slice, cell] of ones


def cells_of(sample: Sample, codes: Sequence[int], own_weight: Floats, earlier: Earlier) -> Cells:
    """For the recall of the classes with these codes."""
    rows, is_open = sample.rows, ~earlier.is_labelled
    # One guess is held at a time, so that many classes take no more memory than two.
    kept = list(_guesses(sample, codes)) if len(codes) == 1 else None
    keys = {
        "decision": rows.decision,
        "covered": earlier.covers,
        **{f"flags {code}": rows.flags(code) for code in (codes if rows.tags else ())},
        **_likeness(sample, codes, kept or _guesses(sample, codes), own_weight),
        **{f"segment {name}": slices.codes for name, slices in rows.segments.items()},
    }
    of_row = pl.DataFrame(keys).select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy().astype(np.intp)
    n_cells = int(of_row.max()) + 1
    if n_cells * len(codes) > _MOST_ENTRIES:
        raise InputError(
            f"{len(codes):,} classes in so many slices are more than one sample can be planned for. "
            "Choose one class with --class, or give fewer columns to --segment."
        )
    example = np.empty(n_cells, np.intp)
    example[of_row] = np.arange(len(rows))

    own_sq = own_weight**2
    terms = [own_weight, own_sq * is_open, own_sq * ~is_open, own_sq * earlier.weight, own_sq * earlier.weight**2]
    sums = [[np.bincount(of_row, guess * term) for term in terms] for guess in kept or _guesses(sample, codes)]
    positives, *positives_sq = np.transpose(sums, (1, 2, 0))
    all_rows, *rows_sq = (np.bincount(of_row, term).astype(float)[:, None] for term in terms)

    slices: list[tuple[str | None, str | None]] = [(None, None)]
    slice_of_cell = [np.zeros(n_cells, np.intp)]
    for segment, found in rows.segments.items():
        present, position = np.unique(found.codes[example], return_inverse=True)
        slice_of_cell.append(len(slices) + position)
        slices += [(segment, found.values[code]) for code in present]
    places = np.concatenate(slice_of_cell), np.tile(np.arange(n_cells), len(slice_of_cell))
    return Cells(
        of_row,
        np.bincount(of_row, is_open).astype(float),
        earlier.covers[example],
        np.column_stack([rows.flags(code)[example] for code in codes]),
        positives,
        Squares(*positives_sq),
        all_rows,
        Squares(*rows_sq),
        slices,
        csr_array((np.ones(len(places[0])), places)),
    )


def _guesses(sample: Sample, codes: Sequence[int]) -> Iterator[Floats]:
    rows = sample.rows
    if sample.classes.binary:
        yield guess_positive(rows)
        return
    confidence = rows.scores[0] if len(rows.scores) == 1 and rows.score_type == "probability" else None
    for code in codes:
        yield guess_positive(rows.against_rest(code), confidence)


def _likeness(
    sample: Sample, codes: Sequence[int], guesses: Iterator[Floats] | list[Floats], own_weight: Floats
) -> dict[str, Integers]:
    """How much a row's label matters. With several classes, that is mostly its chance of being a rare one's miss."""
    rows, worth = sample.rows, np.zeros(len(sample.rows))
    for code, guess in zip(codes, guesses, strict=True):
        counts = 1 if len(codes) == 1 else ~rows.flags(code)
        worth += guess * counts / guess.sum() ** 2
    worth = np.maximum(worth * own_weight**2, np.finfo(float).tiny)
    return {"worth": np.floor(np.log(worth) * _STEPS_PER_LOG).astype(np.int16)}
