"""Which channels hear of what."""

from recallwatch.config import Config, Monitor


def channels_for(config: Config, monitor: Monitor, severity: str) -> list[str]:
    return [
        name
        for name, channel in config.channels.items()
        if severity in channel.severities and (monitor.channels is None or name in monitor.channels)
    ]
