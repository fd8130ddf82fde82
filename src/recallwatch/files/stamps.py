"""Noticing that a file is no longer what it was, without reading it."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

_COARSEST_CLOCK_NS = 2 * 10**9  # FAT's


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int
    changed: int  # no program can set this one, and it moves when a file is swapped for another and then put back

    @property
    def is_settled(self) -> bool:
        """Whether a further change must show. One in the same tick of the file system's clock need not."""
        return time.time_ns() - self.changed > _COARSEST_CLOCK_NS

    def grew_from(self, earlier: "Stamp") -> bool:
        return self.inode == earlier.inode and self.size > earlier.size


Stamps = Mapping[Path, Stamp]


def stamps_of(files: Iterable[Path]) -> Stamps:
    """Of those that exist."""
    stamps = {}
    for file in files:
        try:
            status = file.stat()
        except OSError:
            continue
        stamps[file] = Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return stamps


def first_changed(before: Stamps, now: Stamps, *, may_grow: bool = False) -> Path | None:
    """A file that has come, gone or changed."""

    def has_changed(old: Stamp | None, new: Stamp | None) -> bool:
        return old != new and not (may_grow and old and new and new.grew_from(old))

    return next((file for file in {**before, **now} if has_changed(before.get(file), now.get(file))), None)
