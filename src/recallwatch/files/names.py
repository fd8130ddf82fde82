"""Column names."""

import re
import unicodedata
from collections.abc import Sequence


def column_key(name: str) -> str:
    """What spellings of one name share: letter case is ignored, and spaces, dashes and underscores are alike."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


class ColumnNames:
    """The columns of several files, each under the first spelling met."""

    def __init__(self) -> None:
        self._by_key: dict[str, str] = {}
        self.repeats: dict[str, set[str]] = {}

    def all(self) -> list[str]:
        return list(self._by_key.values())

    def add(self, name: str) -> str:
        return self._by_key.setdefault(column_key(name), name)

    def add_header(self, header: Sequence[str]) -> list[str]:
        """A distinct name for each field. The second `score` of a header is `score (2)`, and is noted in `repeats`."""
        names: list[str] = []
        for position, cell in enumerate(header, 1):
            name = first = self.add(cell or f"column {position}")
            copy = 1
            while name in names:
                copy += 1
                name = self.add(f"{first} ({copy})")
            if copy > 1:
                self.repeats.setdefault(first, set()).add(name)
            names.append(name)
        return names
