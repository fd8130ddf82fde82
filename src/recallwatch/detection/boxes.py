"""Boxes as the columns BOX of a frame, and as arrays with a row for each of those."""

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Mask

BOX = ["x", "y", "width", "height"]


def xywh(boxes: pl.DataFrame) -> Floats:
    return np.stack([boxes[name].to_numpy() for name in BOX])


def is_sound(boxes: Floats) -> Mask:
    sound: Mask = np.isfinite(boxes).all(axis=0) & (boxes[2] >= 0) & (boxes[3] >= 0)
    return sound
