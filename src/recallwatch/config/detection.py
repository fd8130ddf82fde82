"""The settings of a monitor with `task = "detection"`."""

from typing import TYPE_CHECKING, Annotated, Literal, get_args

from pydantic import Field, PositiveInt

from recallwatch.config.base import Section
from recallwatch.config.boxes import BoxFormat, PredictedBoxes, TrueBoxes
from recallwatch.config.sources import Source

if TYPE_CHECKING:
    from recallwatch.config.monitor import Monitor

_FOR_CLASSIFIERS = {
    "": {"aliases", "costs", "inputs", "suite", "top_k"},
    "predictions.": {
        "scores",
        "low_is_positive",
        "decision",
        "confidence",
        "positive",
        "weight",
        "holdout",
        "holdout_value",
        "abstain",
        "amount",
        "decisions",
    },
    "labels.": {
        "label",
        "outcomes",
        "positive",
        "negative",
        "match",
        "weight",
        "sampling",
        "censored",
        "reviewer",
        "ignore",
    },
}


class Images(Source):
    """Every image that the detector saw. Its time and version columns are named as the predictions' are."""

    time: str | None = None


class DetectionSettings(Section):
    task: Literal["classification", "multilabel", "detection"] = "classification"
    box_format: BoxFormat | None = None
    iou: Annotated[float, Field(gt=0, le=1)] = 0.5
    max_detections: PositiveInt = 100  # of one class on one image
    images: Images | None = None


_FOR_DETECTORS = {
    "": set(DetectionSettings.model_fields) - {"task"},
    "predictions.": set(PredictedBoxes.model_fields),
    "labels.": set(TrueBoxes.model_fields),
}


def keys_of_other_task(task: object) -> dict[str, set[str]]:
    """By the prefix of their section."""
    return _FOR_CLASSIFIERS if task == "detection" else _FOR_DETECTORS


def check_task(monitor: "Monitor") -> None:
    """Refuse the keys of the other task, which would otherwise be ignored."""
    sections = {"": monitor, "predictions.": monitor.predictions, "labels.": monitor.labels}

    def set_among(keys: dict[str, set[str]]) -> list[str]:
        return [at + key.rstrip("_") for at in keys for key in sorted(keys[at] & sections[at].model_fields_set)]

    if monitor.task != "detection":
        if keys := set_among(_FOR_DETECTORS):
            raise ValueError(f'{keys[0]} is for object detectors. Set task = "detection", or remove it')
        return
    if keys := set_among(_FOR_CLASSIFIERS):
        hint = ". Name the column of classes with `class`" if keys[0].endswith((".label", ".decision")) else ""
        raise ValueError(f'{keys[0]} does not apply to task = "detection"{hint or ". Remove it"}')
    if not (monitor.box_format or (monitor.predictions.box_format and monitor.labels.box_format)):
        formats = ", ".join(map(repr, get_args(BoxFormat)))
        raise ValueError(f"a box's four numbers do not say what they mean. Set box_format to one of {formats}")
    if monitor.images:
        monitor.require_place(monitor.images, "images")
