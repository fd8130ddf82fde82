"""Whether the files that are being read are still as they were when first seen.

Sources are read more than once: first for each day's fingerprint, and then for the days that changed. If the two
readings saw different rows, figures would be stored under a fingerprint that is not theirs, and never be corrected.
"""

import logging
import time
from collections.abc import Callable, Iterable
from glob import glob
from pathlib import Path
from typing import TypeVar

from recallwatch.errors import SourcesChanged
from recallwatch.files.folders import Listing, list_files
from recallwatch.files.stamps import Stamps, first_changed, stamps_of

log = logging.getLogger(__name__)

T = TypeVar("T")

PAUSES_SECONDS = (0.0, 5.0, 30.0)  # before each further try. A file that is written in place may take a while


def from_one_state(read: Callable[..., T]) -> T:
    """Calls `read(copying=False)`. If the sources change under it, tries again with copies of them."""
    copying = False
    for pause in PAUSES_SECONDS:
        try:
            return read(copying=copying)
        except SourcesChanged as change:
            log.warning("%s changed while it was being read, so it is read again.", change.source)
        time.sleep(pause)
        copying = True
    return read(copying=True)


class Watch:
    def __init__(self) -> None:
        self._listings: dict[Path, Listing] = {}
        self._watched: dict[object, tuple[Stamps, Callable[[], Iterable[Path]]]] = {}

    def listing(self, path: Path) -> Listing:
        """The same every time, so that a file which is added later is left for the next run."""
        if path not in self._listings:
            self._listings[path] = list_files(path)
        return self._listings[path]

    def add_files(self, stamps: Stamps) -> None:
        self._watched.setdefault(tuple(stamps), (stamps, stamps.keys))

    def add_pattern(self, pattern: str) -> list[Path]:
        """DuckDB expands it anew in every query, so an added file is a change too. Returns its files."""
        if pattern not in self._watched:
            self._watched[pattern] = stamps_of(files_for(pattern)), lambda: files_for(pattern)
        return list(self._watched[pattern][0])

    def confirm_unchanged(self) -> None:
        for before, find in self._watched.values():
            if file := first_changed(before, stamps_of(find())):
                raise SourcesChanged(file) from None


def files_for(pattern: str) -> list[Path]:
    """The files that DuckDB reads for a name, a pattern or a folder."""
    expanded = f"{pattern}/**" if Path(pattern).is_dir() else pattern
    found = glob(expanded, recursive=True, include_hidden=True) or [pattern]  # noqa: PTH207
    return [file for file in map(Path, found) if file.is_file()]
