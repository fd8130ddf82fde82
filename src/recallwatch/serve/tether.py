"""Child processes that cannot outlive their parent, even one that is killed with SIGKILL.

Run as a script, this file is the small process in between: it starts the command in a process group of its own,
and ends that whole group once the parent lets go or dies. It must import nothing but the standard library.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO

GRACE_SECONDS = 15.0
_POLL_SECONDS = 0.1


@contextmanager
def tethered(
    command: Sequence[str], environment: Mapping[str, str], output: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """The process ends, with the command's exit status, when the command does. Leaving the block ends both."""
    with subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, str(os.getpid()), *command],
        env=environment,
        stdin=subprocess.PIPE,  # closed on leaving the block, which is the signal to stop
        stdout=output,
        stderr=output,
        start_new_session=True,  # Ctrl-C reaches only the parent, which stops its children in order
    ) as process:
        try:
            yield process
        finally:
            assert process.stdin is not None
            process.stdin.close()
            process.wait()


def _supervise(parent: int, command: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
    try:
        # A fork of the parent may keep the pipe open, so the parent itself is watched too.
        while child.poll() is None and os.getppid() == parent:
            if select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
                break
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _end_group(child)
    return child.returncode


def _end_group(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
        time.sleep(_POLL_SECONDS)  # the kernel needs a moment to release their locks and ports
    child.wait()


if __name__ == "__main__":
    sys.exit(_supervise(int(sys.argv[1]), sys.argv[2:]))
