"""Names for the kinds of numpy array, and their safe division."""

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
