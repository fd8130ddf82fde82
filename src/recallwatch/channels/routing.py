"""Which channels hear of what."""

from recallwatch.config import Config, Monitor


def channels_for(config: Config, monitor: Monitor, severity: str) -> list[str]:
    return [
        name for name, channel in config.channels.items() if severity in channel.severities and _uses(monitor, name)
    ]


def channels_in_use(config: Config) -> list[str]:
    return [name for name in config.channels if any(_uses(monitor, name) for monitor in config.monitors.values())]


def _uses(monitor: Monitor, channel: str) -> bool:
    return monitor.channels is None or channel in monitor.channels
