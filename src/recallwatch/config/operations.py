"""Settings for running in production."""

from typing import Any

from pydantic import Field

from recallwatch.config.base import RelativePath, Section


class OperationSettings(Section):
    channels: dict[str, Any] = Field(default_factory=dict)
    report: RelativePath | None = None
    report_url: str | None = None
