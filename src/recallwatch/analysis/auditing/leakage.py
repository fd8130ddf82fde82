"""The questions that `audit` asks about whether the model could have known the answers."""

from datetime import date

import numpy as np
import polars as pl

from recallwatch.analysis.auditing.checks import answer
from recallwatch.analysis.file_sample import read_columns
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files.wall_clock import wall_clock_series
from recallwatch.sources.tables import Wanted
from recallwatch.tallies.schema import as_date, as_number


def in_training_period(sample: Sample, reference: tuple[date, ...]) -> Result:
    period = sample.monitor.training_period
    if period is None:
        return answer("skip", "No training period is declared. Give --training-period.")
    if not sample.dated:
        raise InputError("A training period needs each row's time. Name its column with --time.")
    day, span = sample.rows.day, f"the training period, {period[0]} to {period[1]}"
    n_inside = int(np.count_nonzero((day >= as_number(period[0])) & (day <= as_number(period[1]))))
    n_before = int(np.count_nonzero(day < as_number(period[0])))
    n_reference = sum(period[0] <= each <= period[1] for each in reference)
    figures = {"n_inside": n_inside, "n_before": n_before, "n_reference_days": n_reference}
    if n_inside:
        return answer("fail", f"{n_inside:,} of {len(day):,} rows are inside {span}.", **figures)
    if n_reference:
        evidence = f"{n_reference:,} of the reference's days are inside {span}, so alerts expect too much."
        return answer("warn", evidence, **figures)
    if n_before:
        return answer("warn", f"{n_before:,} rows are older than {span}: the model has seen their future.", **figures)
    return answer("pass", f"The rows begin on {as_date(day.min())}, after {span}.", **figures)


def among_training_ids(sample: Sample) -> Result:
    path, names = sample.monitor.training_ids, sample.id_names
    if path is None:
        return answer("skip", "No training ids are declared. Give --training-ids.")
    if not names:
        raise InputError("Training ids need each row's id. Name its column with --id.")
    wanted = dict.fromkeys(names, Wanted("the header of the training ids' column", "id"))
    trained = read_columns(path, wanted, FileFormat())
    if trained.is_empty():
        raise InputError(f"File {path} has no rows. Give one that lists the training ids.")
    pairs = [_comparable(sample.source(name), trained[name]) for name in names]
    evaluated, trained = (pl.DataFrame({str(i): pair[side] for i, pair in enumerate(pairs)}) for side in (0, 1))
    leaked = evaluated.join(trained, on=evaluated.columns, how="semi", maintain_order="left")
    if leaked.is_empty():
        evidence = f"None of the {len(evaluated):,} rows is among the {len(trained):,} training ids."
        return answer("pass", evidence, n_leaked=0)
    example = ", ".join(map(str, leaked.row(0)))
    evidence = f"{len(leaked):,} of {len(evaluated):,} rows are among the training ids, such as {example}."
    return answer("fail", evidence, n_leaked=len(leaked))


def _comparable(one: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
    """An id from a text file is text, and is read as what the other side holds."""
    if one.dtype == other.dtype:
        return one, other
    if one.dtype.is_numeric() or other.dtype.is_numeric():
        texts = (ids.cast(pl.String).str.replace(r"^(-?)0*(\d+?)(\.0*)?$", "${1}${2}") for ids in (one, other))
    else:
        texts = (
            ids.cast(pl.String).str.replace("T(\\d\\d:)", " ${1}").str.replace(r"\.0+$", "") for ids in (one, other)
        )
    return next(texts), next(texts)


def labels_precede(sample: Sample, time: str | None, label_time: str | None) -> Result:
    if time is None or label_time is None:
        return answer("skip", "The labels have no time. Give --time and --label-time.")
    early, unit = sample.rows.age < 0, "on a day before"
    made, known = (wall_clock_series(sample.source(name), sample.monitor.timezone) for name in (time, label_time))
    # A label that has only a date may be stored as that date's midnight.
    if made.dtype == pl.Datetime and known.dtype == pl.Datetime and (known != known.dt.truncate("1d")).any():
        if made.dtype == sample.source(time).dtype or known.dtype == sample.source(label_time).dtype:
            pair = pl.DataFrame({"made": made, "known": known})
        else:  # instants, since a wall clock runs backwards once a year
            pair = pl.DataFrame({"made": sample.source(time), "known": sample.source(label_time)})
            pair = pair.select(pl.all().dt.epoch("us"))
        early = early | pair.select(pl.col("known") < pl.col("made")).to_series().fill_null(False).to_numpy()
        unit = "before"
    if n_early := int(np.count_nonzero(early)):
        evidence = f"{n_early:,} labels are dated {unit} their prediction, so the model may have had the outcome."
        return answer("fail", evidence, n_early=n_early)
    return answer("pass", f"No label is dated {unit} its prediction.", n_early=0)
