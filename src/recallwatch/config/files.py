"""How a text file was saved."""

from recallwatch.config.base import Section


class FileFormat(Section):
    encoding: str = "utf-8"
