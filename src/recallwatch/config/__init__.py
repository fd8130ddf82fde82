"""The configuration file, as validated models."""

from recallwatch.config.base import VERSION_SEGMENT
from recallwatch.config.load import Config, load_config
from recallwatch.config.monitor import Monitor

__all__ = ["VERSION_SEGMENT", "Config", "Monitor", "load_config"]
