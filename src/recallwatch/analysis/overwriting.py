"""Keeping a decision tool's output from taking the place of its input."""

from pathlib import Path
from typing import Any

from recallwatch.analysis.window import Window
from recallwatch.config.places import with_home
from recallwatch.errors import InputError
from recallwatch.files.folders import is_matched
from recallwatch.report.files import refuse_inputs


def refuse_overwriting(path: Path, data: Any) -> None:
    if isinstance(data, Window):
        refuse_inputs(path, data.config)
    elif isinstance(data, str | Path) and is_matched(path, with_home(data)):
        raise InputError(f"{path} is what is being read, and is not written over. Choose another name.")


def check_list_of_rows(path: Path, data: Any) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path} is neither CSV nor Parquet. End the name in .csv or .parquet.")
    refuse_overwriting(path, data)
