"""This checkout beside an earlier commit, on the same data, taking turns. Prints the medians of three.

    python -m benchmarks.against_commit COMMIT [WORK ...] [--rows N] [--repeats N]

The works are backfill, evaluate, classes, slices and monitors; the default is the first two. A daily run is timed by
run-csv and run-parquet on files, and on a database by run-year, run-decade (as many rows in all) and run-long (a day).
Fleets of 20 and 200 are timed by monitors, monitors-200, run-monitors and run-monitors-200.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from benchmarks.processes import RECALLWATCH, WORK, Timing, medians, peer_python, remove_store, timed
from benchmarks.speed import all_labelled, backfill, joined_file
from benchmarks.warehouse import Shape, generate

CHECKOUT = Path(__file__).parents[1]
Work = Callable[[Path], Timing]  # takes the command to time


def installed(commit: str) -> Path:
    """That commit's command, in an environment of its own with the same versions of the libraries."""
    full = subprocess.run(["git", "rev-parse", commit], cwd=CHECKOUT, capture_output=True, text=True, check=True)
    name = full.stdout.strip()
    pins = ("--constraints", str(CHECKOUT / "infra" / "constraints.txt"))
    return peer_python(name, f"git+file://{CHECKOUT}@{name}", *pins).with_name("recallwatch")


def backfill_of(shape: Shape, as_of: date | None = None) -> Work:
    folder = generate(shape, WORK)
    return lambda program: backfill(folder, as_of or all_labelled(shape), program=program)


def run_of(shape: Shape) -> Work:
    """The run that adds the last day. Each turn starts from what that command's own run left the day before."""
    folder = generate(shape, WORK)
    config = ("--config", folder / "recallwatch.toml")

    def take_store(source: Path, target: Path) -> None:
        remove_store(target)
        subprocess.run(["cp", "--archive", *source.glob("monitoring.duckdb*"), target], check=True)

    @cache
    def day_before(program: Path) -> Path:
        saved = folder / f"day-before-{program.parents[1].name}"
        saved.mkdir(exist_ok=True)
        newest = {file: file.with_name(f".{file.name}") for file in folder.glob(f"*/{shape.last_day}.*")}
        for file, hidden in newest.items():
            file.rename(hidden)
        try:
            backfill_of(shape, shape.last_day - timedelta(2))(program)
            timed(program, "run", "--as-of", shape.last_day - timedelta(1), *config)
        finally:
            for file, hidden in newest.items():
                hidden.rename(file)
        take_store(folder, saved)
        return saved

    def work(program: Path) -> Timing:
        take_store(day_before(program), folder)
        return timed(program, "run", "--as-of", shape.last_day, *config)

    return work


def evaluation_of(shape: Shape) -> Work:
    joined = joined_file(generate(shape, WORK))
    return lambda program: timed(program, "evaluate", joined, "--label", "label", "--score", "score")


WORKS: dict[str, Callable[[int], Work]] = {
    "backfill": lambda rows: backfill_of(Shape(rows=rows)),
    "evaluate": lambda rows: evaluation_of(Shape(rows=rows // 10)),
    "classes": lambda rows: backfill_of(Shape(rows=rows * 3 // 1000, classes=100)),
    "slices": lambda rows: backfill_of(Shape(rows=rows // 10, slices=1000)),
    "monitors": lambda rows: backfill_of(Shape(rows=rows * 3 // 1000, monitors=20)),
    "monitors-200": lambda rows: backfill_of(Shape(rows=rows * 3 // 1000, monitors=200)),
    "run-monitors": lambda rows: run_of(Shape(rows=rows * 3 // 1000, monitors=20)),
    "run-monitors-200": lambda rows: run_of(Shape(rows=rows * 3 // 1000, monitors=200)),
    "run-csv": lambda rows: run_of(Shape(rows=rows // 10, daily_files="csv")),
    "run-parquet": lambda rows: run_of(Shape(rows=rows // 10, days=3650, daily_files="parquet")),
    "run-year": lambda rows: run_of(Shape(rows=rows // 10)),
    "run-decade": lambda rows: run_of(Shape(rows=rows // 10, days=3650)),
    "run-long": lambda rows: run_of(Shape(rows=rows, days=3650)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("works", nargs="*", metavar="WORK", default=["backfill", "evaluate"])
    parser.add_argument("--rows", type=int, default=100_000_000, help="the largest warehouse; the others scale with it")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    if unknown := set(given.works) - set(WORKS):
        sys.exit(f"No work is called {', '.join(unknown)}. Choose from {', '.join(WORKS)}.")
    earlier = installed(given.commit)
    for name in given.works:
        work = WORKS[name](given.rows)
        turns = [(work(RECALLWATCH), work(earlier)) for _ in range(given.repeats)]
        now, then = (medians(side) for side in zip(*turns, strict=True))
        print(
            f"{name:18}{now} against {then}: {now.seconds / then.seconds:.2f} times as long, "
            f"{now.cpu_seconds / then.cpu_seconds:.2f} in CPU time",
            flush=True,
        )


if __name__ == "__main__":
    main()
