"""Running the `recallwatch` command many times in real processes, while importing its libraries once."""

import gc
import itertools
import json
import os
import resource
import signal
import subprocess
import sys
import traceback
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

# The data is small, and a backfill must still commit several batches for a kill to fall between them.
ROWS_PER_BATCH = 5_000
_PRELOADED = [
    *("great_expectations", "httpcore"),
    *("recallwatch.channels.webhook", "recallwatch.cli.output", "recallwatch.flows.monitoring"),
]


@dataclass
class Ended:
    status: int  # negative for a signal
    output: str

    @property
    def killed(self):
        return self.status == -signal.SIGKILL


class Forker:
    """A process that has imported everything and run nothing, since polars and DuckDB cannot be forked once in use."""

    def __init__(self, scratch):
        environment = os.environ | {"TMPDIR": str(scratch), "PREFECT_HOME": str(scratch), "PREFECT_API_URL": ""}
        self.state_folder = scratch / "state"
        environment["XDG_STATE_HOME"] = str(self.state_folder)
        self._process = subprocess.Popen(
            [sys.executable, Path(__file__)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=scratch,
            env=environment,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def start(self, *arguments, largest_file=None, interruption=None):
        """The process id, which stays that process's until `wait`. Writing past `largest_file` bytes fails.

        An `interruption` is a step of the flow, a count and a signal: the process gets that after so many calls.
        """
        arguments = [str(argument) for argument in arguments]
        return self._ask(arguments=arguments, largest_file=largest_file, interruption=interruption)

    def wait_until_stopped(self, pid):
        assert self._ask(stopping=pid), "the process ended instead"

    def wait(self, pid):
        return Ended(*self._ask(pid=pid))

    def run(self, *arguments, **options):
        return self.wait(self.start(*arguments, **options))

    def _ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def _serve():
    for name in _PRELOADED:
        import_module(name)
    patch("recallwatch.sources.pull.rows_per_batch", lambda *_: ROWS_PER_BATCH).start()
    patch("recallwatch.flows.reading.MOST_BATCHES_UNSAVED", 1).start()
    patch("recallwatch.flows.news.PAGE_WAIT_SECONDS", 0).start()  # so that kills fall in early publishing too
    gc.freeze()  # or each fork would copy every page to collect garbage
    outputs = {}
    for line in sys.stdin:
        request = json.loads(line)
        if pid := request.get("stopping"):
            answer = os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED
        elif pid := request.get("pid"):
            with open(outputs.pop(pid)) as output:  # noqa: PTH123
                text = output.read()
            answer = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), text]
        else:
            reading, writing = os.pipe()
            if not (answer := os.fork()):
                _be_the_command(writing, **request)
            os.close(writing)
            outputs[answer] = reading
        print(json.dumps(answer), flush=True)
    for pid in outputs:
        os.kill(pid, signal.SIGKILL)


def _interrupt(step, calls, number):
    from recallwatch.flows import monitoring, reading

    flow = monitoring if hasattr(monitoring, step) else reading
    body, counter = getattr(flow, step), itertools.count(1)

    def interrupted(*arguments, **keywords):
        result = body(*arguments, **keywords)
        if next(counter) == calls:
            os.kill(os.getpid(), number)
        return result

    setattr(flow, step, interrupted)


def _be_the_command(output, arguments, largest_file, interruption):
    from recallwatch.cli import main

    status = 0
    try:
        os.dup2(output, 1)
        os.dup2(output, 2)
        if largest_file is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        if interruption:
            _interrupt(*interruption)
        main(arguments)
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
        status = 70
    finally:
        sys.stdout.flush()
        os._exit(status)


if __name__ == "__main__":
    sys.path.pop(0)  # this folder's modules must not shadow the libraries'
    _serve()
