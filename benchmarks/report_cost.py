"""The report's size, and its time as a multiple of a `run` that has nothing to do.

python -m benchmarks.report_cost [--rows N] [--slices N] [--classes N]
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import command
from benchmarks.warehouse import Shape, generate

MOST_BYTES, MOST_TIMES_A_RUN = 3_000_000, 4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"rows": 10_000_000, "slices": 20, "classes": 2, "repeats": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    shape = Shape(rows=options.rows, slices=options.slices, classes=options.classes)
    with TemporaryDirectory() as root:
        folder = generate(shape, Path(root))
        command(folder, "run", "--as-of", shape.last_day)
        idle = command(folder, "run", "--as-of", shape.last_day, repeats=options.repeats)
        written = command(folder, "report", "--out", folder / "report.html", repeats=options.repeats)
        size = (folder / "report.html").stat().st_size
    print(f"{shape.rows:,} rows, {shape.days} days, {shape.slices} slices, {shape.classes} classes")
    print(f"page: {size / 1e6:.2f} MB (target: under {MOST_BYTES / 1e6:g})")
    ratios = []
    for clock, run, report in [("wall", idle.seconds, written.seconds), ("CPU", idle.cpu_seconds, written.cpu_seconds)]:
        ratios.append(report / run)
        print(f"{clock}: report {report:.2f} s, run {run:.2f} s, {ratios[-1]:.1f} times (target: {MOST_TIMES_A_RUN})")
    return int(size >= MOST_BYTES or max(ratios) >= MOST_TIMES_A_RUN)


if __name__ == "__main__":
    sys.exit(main())
