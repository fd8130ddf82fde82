"""Handing freed memory back to the system. Allocators keep it for reuse, each thread's apart, and it adds up."""

import ctypes
import mmap
import platform
import resource
import sys
from pathlib import Path

import pyarrow as pa

_TOLERATED_SHARE = 0.5  # below this, reuse is worth more than the room


def resident() -> int:
    """The bytes that this process holds. macOS tells only the most that it has held."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def release_if_near(limit: int) -> None:
    if platform.libc_ver()[0] == "glibc" and resident() > _TOLERATED_SHARE * limit:
        ctypes.CDLL(None).malloc_trim(0)
        pa.default_memory_pool().release_unused()
