"""What every decision tool returns."""

from typing import Any

import polars as pl


class Result(dict[str, Any]):
    """The object that `--json` prints, whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"The result has no {name!r}. It has {', '.join(self)}.") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def records(frame: pl.DataFrame) -> list[Result]:
    return [Result(row) for row in frame.iter_rows(named=True)]
