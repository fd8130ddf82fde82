"""The report's size, and its time as a multiple of a `run` that has nothing to do.

python -m benchmarks.report_cost [--rows N] [--slices N] [--classes N]
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.warehouse import Shape, generate

MOST_BYTES, MOST_TIMES_A_RUN = 3_000_000, 4


def timed(folder: Path, *arguments: str) -> tuple[float, float]:
    """Wall-clock and CPU seconds of one whole process."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "recallwatch", *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"rows": 10_000_000, "slices": 20, "classes": 2, "repeats": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    shape = Shape(rows=options.rows, slices=options.slices, classes=options.classes)
    commands = {"run": ["run", "--as-of", str(shape.last_day)], "report": ["report"]}
    with TemporaryDirectory() as root:
        folder = generate(shape, Path(root))
        timed(folder, *commands["run"])
        rounds = [{name: timed(folder, *command) for name, command in commands.items()} for _ in range(options.repeats)]
        size = (folder / "report.html").stat().st_size
    print(f"{shape.rows:,} rows, {shape.days} days, {shape.slices} slices, {shape.classes} classes")
    print(f"page: {size / 1e6:.2f} MB (target: under {MOST_BYTES / 1e6:g})")
    ratios = []
    for index, clock in enumerate(["wall", "CPU"]):
        run, report = (median(times[name][index] for times in rounds) for name in commands)
        ratios.append(report / run)
        print(f"{clock}: report {report:.2f} s, run {run:.2f} s, {ratios[-1]:.1f} times (target: {MOST_TIMES_A_RUN})")
    return int(size >= MOST_BYTES or max(ratios) >= MOST_TIMES_A_RUN)


if __name__ == "__main__":
    sys.exit(main())
