"""Handing freed memory back to the system. Allocators keep it for reuse, each thread's apart, and it adds up."""

import ctypes
import mmap
import platform
from pathlib import Path

import pyarrow as pa

_TOLERATED_SHARE = 0.5  # below this, reuse is worth more than the room


def release_if_near(limit: int) -> None:
    if platform.libc_ver()[0] != "glibc":
        return
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    if resident > _TOLERATED_SHARE * limit:
        ctypes.CDLL(None).malloc_trim(0)
        pa.default_memory_pool().release_unused()
