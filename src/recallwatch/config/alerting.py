"""A monitor's alerting settings."""

from datetime import date

from recallwatch.config.base import Section


class AlertingSettings(Section):
    reference: tuple[date, date] | None = None
