"""Making a copy of the store by writing only what differs from the spare: the file that was published before it.

The two files are compared in full, so the copy is exact whatever the spare holds. DuckDB leaves most blocks where they
are, and so the writing is about that of the last run's changes.
"""

import fcntl
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

_PIECE_BYTES = 128 * 1024  # half of a DuckDB block, and two of them stay in the processor's cache


def keep_as_spare(published: Path, spare: Path) -> None:
    """Call it just before `published` is replaced."""
    spare.unlink(missing_ok=True)
    with suppress(OSError):  # there is no store yet, or the file system has no links
        if _can_tell_who_reads(published):
            spare.hardlink_to(published)


def copy_over_spare(source: Path, spare: Path, target: Path) -> None:
    """Uses the spare up. One that anybody still reads is left to them, and the whole of `source` is copied."""
    target.unlink(missing_ok=True)
    if _is_ours_alone(spare):
        spare.rename(target)
        _write_differences(source, target)
    else:
        spare.unlink(missing_ok=True)
        shutil.copyfile(source, target)
    shutil.copymode(source, target)


def _can_tell_who_reads(path: Path) -> bool:
    """Only Linux can, and only on a disk of its own. Network and shared folders have the device number 0."""
    return sys.platform == "linux" and os.major(path.stat().st_dev) != 0


def _is_ours_alone(path: Path) -> bool:
    """Linux grants a write lease only on a file that nothing else has open, be it a dashboard or a backup."""
    with suppress(OSError), path.open("r+b") as file:
        if _can_tell_who_reads(path) and path.stat().st_nlink == 1:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the usual signal for a broken lease would kill us
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)  # closing the file ends it
            return True
    return False


def _write_differences(source: Path, target: Path) -> None:
    with source.open("rb") as wanted, target.open("r+b") as file:
        while piece := wanted.read(_PIECE_BYTES):
            found = file.read(len(piece))
            if found != piece:
                file.seek(-len(found), os.SEEK_CUR)
                file.write(piece)
        file.truncate()
