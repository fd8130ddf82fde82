"""Writing the decision tools' files."""

from pathlib import Path
from typing import Any

import polars as pl

from recallwatch.analysis.window import Window
from recallwatch.errors import InputError
from recallwatch.report.files import refuse_inputs, replacing
from recallwatch.report.tables import write_csv


def refuse_overwriting(path: Path, data: Any) -> None:
    """Stop an output from taking the place of what is being read."""
    if isinstance(data, Window):
        refuse_inputs(path, data.config)
    elif isinstance(data, str | Path):
        source = Path(data).expanduser().resolve()
        if path.resolve() == source or path.resolve().match(str(source)):
            raise InputError(f"{path} is what is being read, and is not written over. Choose another name.")


def write_frame(frame: pl.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".csv":
        write_csv(frame, path)
        return
    with replacing(path) as draft:
        frame.write_parquet(draft)
