"""Settings of the whole process, which the command may change and a library may not."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import sys

from recallwatch.flows.environment import set_prefect_defaults

# At Python's default, collecting takes a fifth of the time that the libraries take to import. It is rare at this one,
# so arrays must not be caught in reference cycles.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
# glibc's M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD and M_ARENA_MAX: large arrays are reused instead of being handed
# back to the system each time, in few enough pools that the spare room stays small.
_MALLOC_OPTIONS = {-1: 1 << 27, -2: 1 << 26, -3: 1 << 25, -8: max(2 * (os.cpu_count() or 1), 4)}
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # the matrices are tiny, and its threads spin while they wait
    # Arrow shares glibc's pools, and polars keeps one for all sizes and threads, so that freed pages are used again.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "_RJEM_MALLOC_CONF": "narenas:1,oversize_threshold:0,dirty_decay_ms:3000",
}


def tune_process() -> None:
    """Call this before the libraries are imported."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or exiting would search every object for cycles
    for name, setting in _ENVIRONMENT.items():
        os.environ.setdefault(name, setting)
    set_prefect_defaults()
    if platform.libc_ver()[0] == "glibc":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


class _StderrHandler(logging.Handler):
    """Looks up stderr for each record, since a progress bar swaps it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


_HANDLER = _StderrHandler()


def log_to_stderr() -> None:
    logger = logging.getLogger("recallwatch")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(_HANDLER)


def prepare_side_process() -> None:
    tune_process()
    log_to_stderr()
