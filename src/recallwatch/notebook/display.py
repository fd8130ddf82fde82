"""Results that show themselves as the terminal's tables and the report's charts, and that give frames."""

from collections.abc import Callable, Iterator, Mapping
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from recallwatch.analysis.result import Result
from recallwatch.cli.decision_output import show
from recallwatch.cli.output import Printed, PrintedTable, as_text, cell, recording
from recallwatch.config.places import with_home
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.notebook.speaking import errors_in_keywords, in_keywords

_MOST_ROWS = 30  # of one table
_MOST_TABLES = 12
_CHARTS_HEIGHT = 900  # pixels


class Displayed(Result):
    """A tool's result. It is still a dict, whose keys are also attributes."""

    def __init__(self, result: Result, printer: Callable[[Result], None], main_table: str) -> None:
        super().__init__(result, notes=list(map(in_keywords, result.notes)))
        self._printer, self._main_table, self._draw = printer, main_table, getattr(result, "draw", None)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the rows that the charts are drawn from."""
        return Displayed, (Result(self), self._printer, self._main_table)

    def __repr__(self) -> str:
        return as_text(self._printed())

    def _repr_html_(self) -> str:
        tables = "\n".join(map(_as_html, self._printed()))
        try:
            charts = self.charts()._repr_html_()
        except InputError:  # as for a detector
            return tables
        return f"{tables}<details><summary>Charts</summary>{charts}</details>"

    def charts(self) -> "Page":
        """The curves and the confusion matrix of an evaluation."""
        if self._draw is None:
            raise InputError("Only a result of evaluate() has charts.")
        return Page(self._draw)

    def to_polars(self, table: str | None = None) -> pl.DataFrame:
        """One of the result's tables, such as "slices". By default its main one, or else its figures as one row."""
        tables = {name: rows for name, value in self.items() if (rows := _rows_of(value)) is not None}
        tables["overall"] = [self]
        name = table or (self._main_table if len(tables.get(self._main_table, ())) else "overall")
        if name not in tables:
            raise InputError(f"The result has no table {name!r}.{suggestion(name, tables)} It has {listing(tables)}.")
        rows = tables[name]
        if isinstance(rows, pl.DataFrame):
            return rows
        flat = [{key: value for key, value in row.items() if not isinstance(value, _NESTED)} for row in rows]
        return pl.DataFrame(flat, infer_schema_length=None, strict=False)

    def to_pandas(self, table: str | None = None) -> Any:
        """As `to_polars`."""
        return self.to_polars(table).to_pandas()

    def _printed(self) -> list[Printed]:
        with recording() as printed:
            show(self, self._printer, as_json=False)
        return list(_shortened(printed))


_NESTED = (Mapping, list, tuple, pl.DataFrame)


def _rows_of(value: Any) -> pl.DataFrame | list[Mapping[str, Any]] | None:
    if isinstance(value, pl.DataFrame) or (isinstance(value, list) and all(isinstance(row, Mapping) for row in value)):
        return value
    if isinstance(value, Mapping) and value and all(isinstance(row, Mapping) for row in value.values()):
        return [row if name in row.values() else {"name": name, **row} for name, row in value.items()]
    return None


def _shortened(printed: list[Printed]) -> Iterator[Printed]:
    n_tables = 0
    for part in printed:
        if not isinstance(part, PrintedTable):
            yield in_keywords(part)
        elif (n_tables := n_tables + 1) > _MOST_TABLES:
            yield "... and more tables. to_polars() has every row."
            return
        else:
            yield part._replace(title=part.title and in_keywords(part.title), rows=part.rows[:_MOST_ROWS])
            if n_more := len(part.rows[_MOST_ROWS:]):
                yield f"... and {n_more:,} more rows. to_polars() has them all.\n"


def _as_html(part: Printed) -> str:
    if not isinstance(part, PrintedTable):
        return f'<p style="white-space: pre-wrap">{escape(part.strip())}</p>'
    head = "".join(f"<th>{escape(cell(header))}</th>" for header in part.headers)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell(value))}</td>' for value in row)}</tr>" for row in part.rows)
    title = f"<p><b>{escape(part.title)}</b></p>" if part.title else ""
    return f"{title}<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


class Page:
    """An HTML page that works offline, and that a notebook shows in place."""

    def __init__(self, write: Callable[[Path], object]) -> None:
        self._write = write

    def __repr__(self) -> str:
        return "<A page of charts. A notebook shows it, and save(path) writes it.>"

    def save(self, path: str | Path) -> None:
        with errors_in_keywords():
            self._write(with_home(path))

    def _repr_html_(self) -> str:
        with TemporaryDirectory(prefix="recallwatch-") as folder:
            self.save(path := Path(folder, "page.html"))
            page = path.read_text(encoding="utf-8")
        # Or else the page's links to its own views would be to the notebook's address.
        page = escape(page.replace("<head>", '<head><base href="about:srcdoc">', 1))
        style = f"width: 100%; height: {_CHARTS_HEIGHT}px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
