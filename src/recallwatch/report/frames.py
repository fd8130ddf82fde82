"""A frame as a Parquet file, or as a CSV file that is safe to open in a spreadsheet."""

from pathlib import Path

import polars as pl

from recallwatch.report.files import replacing

# A spreadsheet set to another language also starts a cell after a semicolon or a tab, whatever the quotes say.
_FORMULA = r'(^|[;\t\r\n])([\s"--[\t\r\n]]*[=+\-@\uff1d\uff0b\uff0d\uff20])'
_PLAIN_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def write_frame(frame: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """As CSV if the name ends in .csv, and otherwise as Parquet."""
    write = _write_csv if path.suffix.lower() == ".csv" else _write_parquet
    write(frame.lazy(), path)


def is_defused(frame: pl.DataFrame) -> pl.Series:
    """The rows with a value that a CSV file would hold with an apostrophe added."""
    text = pl.all().cast(pl.String)
    return frame.select(pl.any_horizontal(_defused(text) != text)).to_series()


def _write_parquet(frame: pl.LazyFrame, path: Path) -> None:
    with replacing(path) as draft:
        try:
            frame.sink_parquet(draft)
        except pl.exceptions.ComputeError as error:  # how the Parquet writer reports a full disk
            raise OSError(str(error)) from error


def _write_csv(frame: pl.LazyFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. The mark tells Excel it is UTF-8."""
    schema = frame.collect_schema()
    text = [name for name, kind in schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    headers = pl.select(_defused(pl.lit(pl.Series(schema.names())))).to_series()
    safe = frame.with_columns(_defused(pl.col(name).cast(pl.String)).alias(name) for name in text)
    with replacing(path) as draft:
        safe.rename(dict(zip(schema, headers, strict=True))).sink_csv(draft, include_bom=True)


def _defused(text: pl.Expr) -> pl.Expr:
    marked = text.str.replace_all(_FORMULA, "${1}'${2}").str.replace(r"^[\t\r\n]", "'${0}")
    return pl.when(text.str.contains(_PLAIN_NUMBER)).then(text).otherwise(marked)
