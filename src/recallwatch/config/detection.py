"""The settings of a monitor with `task = "detection"`."""

from typing import Literal

from recallwatch.config.base import Section


class DetectionSettings(Section):
    task: Literal["classification", "detection"] = "classification"
