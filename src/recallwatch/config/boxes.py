"""The columns of a detector's predicted and true boxes."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from recallwatch.config.base import Columns, Section

BoxFormat = Literal["xywh", "xyxy", "cxcywh", "yxyx"]


def _one_or_four(columns: tuple[str, ...]) -> tuple[str, ...]:
    if len(columns) not in (1, 4):
        raise ValueError(f"{len(columns)} columns are named. Name four, or one that holds a list of four numbers")
    return columns


class BoxColumns(Section):
    class_: str = Field("class", alias="class")
    box: Annotated[Columns, AfterValidator(_one_or_four)] | None = None
    box_format: BoxFormat | None = None  # if it is not the monitor's
    repeats: Literal["replace", "add"] = "replace"  # what an image's later rows do to its earlier ones


class PredictedBoxes(BoxColumns):
    lists_every_image: bool = False


class TrueBoxes(BoxColumns):
    crowd: str = "iscrowd"
