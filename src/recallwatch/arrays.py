"""Names for the kinds of numpy array, their safe division and their order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_ROUNDING_ERROR = 1e-12


def quotient(above: Any, below: Any) -> Floats:
    """For working values, where a cell with no rows adds nothing: zero where `below`, never negative, is zero."""
    result: Floats = above * (below > _ROUNDING_ERROR) / np.maximum(below, _ROUNDING_ERROR)
    return result


def narrowed(codes: Integers) -> Integers:
    """Whole numbers from zero, in the fewest bytes that hold them."""
    return codes.astype(np.min_scalar_type(codes.max(initial=0)), copy=False)


def stable_order(codes: Integers) -> Integers:
    """`argsort` of whole numbers from zero, which keeps equal ones in order."""
    codes = narrowed(codes)
    if codes.dtype != np.uint32:  # up to 16 bits, numpy's stable sort is a counting sort
        return np.argsort(codes, kind="stable")
    # Its plain sort is ten times as fast as its merge sort, so each code takes its position along in its lower half.
    with_positions = codes.astype(np.uint64) << 32 | np.arange(len(codes), dtype=np.uint64)
    with_positions.sort()
    return with_positions.astype(np.uint32).astype(np.intp)
