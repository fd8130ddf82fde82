"""Finding the columns of a table of boxes, and the SQL that reads them."""

from recallwatch.config.boxes import BoxColumns, BoxFormat
from recallwatch.detection.boxes import BOX
from recallwatch.errors import InputError, listing
from recallwatch.sources.tables import Table, is_number
from recallwatch.sql import identifier

IS_BOX = f"(class IS NOT NULL OR {' OR '.join(f'isfinite({name})' for name in BOX)}) IS TRUE"

_USUAL_NAMES: dict[BoxFormat, list[str]] = {
    "xywh": ["x y width height", "x y w h"],
    "xyxy": ["x1 y1 x2 y2", "xmin ymin xmax ymax", "x_min y_min x_max y_max"],
    "cxcywh": ["cx cy width height", "cx cy w h", "x_center y_center width height"],
    "yxyx": ["y1 x1 y2 x2", "ymin xmin ymax xmax", "y_min x_min y_max x_max"],
}
_AS_XYWH: dict[BoxFormat, list[str]] = {
    "xywh": ["{0}", "{1}", "{2}", "{3}"],
    "xyxy": ["{0}", "{1}", "{2} - {0}", "{3} - {1}"],
    "cxcywh": ["{0} - {2} / 2", "{1} - {3} / 2", "{2}", "{3}"],
    "yxyx": ["{1}", "{0}", "{3} - {1}", "{2} - {0}"],
}


class BoxTable:
    """The class and box columns of one side. Create it before the table is loaded, and ask for `sql` after."""

    def __init__(self, table: Table, side: str, given: BoxColumns, usual_format: BoxFormat | None) -> None:
        format = given.box_format or usual_format
        assert format
        self.table, self.side, self.format = table, side, format
        self.class_name = table.require(given.class_, f"{side}.class", "text")
        names = given.box or self._usual_names()
        self.names = [table.require(name, f"{side}.box", "number" if names[1:] else None) for name in names]

    def _usual_names(self) -> tuple[str, ...]:
        table, usual = self.table, _USUAL_NAMES[self.format]
        for names in [*map(str.split, usual), ["bbox"], ["box"]]:
            if all(map(table.has, names)):
                return tuple(names)
        raise InputError(
            f"{table.title} has neither the columns {listing(usual[0].split())} of box_format {self.format!r} nor a "
            f"'bbox'. It has {listing(table.columns, 40)}. Set {self.side}.box to four of these in the format's "
            "order, or to one that holds a list of four numbers."
        )

    def sql(self) -> dict[str, str]:
        """`class` as text, and the box as BOX."""
        numbers = self._numbers()
        box = {name: formula.format(*numbers) for name, formula in zip(BOX, _AS_XYWH[self.format], strict=True)}
        return {"class": f"nullif({stated(self.table, self.class_name, f'{self.side}.class')}::VARCHAR, '')", **box}

    def _numbers(self) -> list[str]:
        table, setting = self.table, f"{self.side}.box"
        if self.names[1:]:
            return [f"{table.number(name, setting)}::DOUBLE" for name in self.names]
        column, kind = identifier(self.names[0]), table.types[self.names[0]]
        if kind in ("VARCHAR", "JSON"):  # lists, tuples and numpy arrays as they print, or the bare numbers
            column = rf"regexp_extract_all({column}::VARCHAR, '[^\s,;\[\]()\x22]+')"
        elif not (kind.endswith("]") and is_number(kind[: kind.rindex("[")])):
            raise InputError(
                f"{table.title} has {kind} in column {self.names[0]!r}, but {setting} must be one column with a list "
                "of four numbers, or four columns. Name others, or take this one apart in a view or query."
            )
        return [f"(CASE WHEN len({column}) = 4 THEN try_cast({column}[{i}] AS DOUBLE) END)" for i in range(1, 5)]


def stated(table: Table, column: str, setting: str) -> str:
    """SQL for a column with null for NaN, which is how pandas writes a missing number."""
    value = table.value(column, setting)
    return f"(CASE WHEN NOT isnan({value}) THEN {value} END)" if table.types[column] in ("FLOAT", "DOUBLE") else value
