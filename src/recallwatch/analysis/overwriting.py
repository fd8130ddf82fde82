"""Keeping a decision tool's output from taking the place of its input."""

from pathlib import Path
from typing import Any

from recallwatch.analysis.window import Window
from recallwatch.errors import InputError
from recallwatch.files.folders import is_matched
from recallwatch.report.files import refuse_inputs


def refuse_overwriting(path: Path, data: Any) -> None:
    if isinstance(data, Window):
        refuse_inputs(path, data.config)
    elif isinstance(data, str | Path) and is_matched(path, Path(data).expanduser()):
        raise InputError(f"{path} is what is being read, and is not written over. Choose another name.")
