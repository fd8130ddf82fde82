"""Delta and Iceberg tables. Only a table's log says which of its files count, so its own library reads it."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from recallwatch.config.places import is_on_s3, spelled
from recallwatch.connectors import s3
from recallwatch.connectors.extras import import_extra
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.files.folders import is_pattern

NamesIn = Callable[[Path], list[str]]  # a folder's entries: none, where there is no such folder

_METADATA = re.compile(r"v?(\d+)\b.*\.metadata\.json")


class Lake(ABC):
    """A table as it was when opened, whatever is committed later."""

    kind: str
    columns: list[str]

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def rows(self, columns: Sequence[str]) -> pa.RecordBatchReader: ...

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except RecallwatchError:
            raise
        except Exception as error:  # each library has errors of its own, and passes on those of its storage
            reason = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())[:400].rstrip(".")
            raise RecallwatchError(
                f"The {self.kind} table {spelled(self.path)} cannot be read: {reason}. "
                "Check that all of its files are there and can be reached."
            ) from None


class Delta(Lake):
    kind = "Delta"

    def __init__(self, path: Path, names_in: NamesIn) -> None:
        super().__init__(path)
        deltalake = import_extra("deltalake", "delta", f"The Delta table {spelled(path)}")
        options = {}
        if is_on_s3(path) and (endpoint := s3.endpoint()):
            options = {
                "endpoint": endpoint,
                "region": s3.region(),
                "allow_http": str(endpoint.startswith("http:")).lower(),
            }
        with self.explained():
            self._table = deltalake.DeltaTable(spelled(path), storage_options=options)
            self.columns = [field.name for field in self._table.schema().fields]

    def rows(self, columns: Sequence[str]) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_stream(self._table.scan(list(columns)))


class Iceberg(Lake):
    kind = "Iceberg"

    def __init__(self, path: Path, names_in: NamesIn) -> None:
        super().__init__(path)
        self._library = import_extra("pyiceberg.table", "iceberg", f"The Iceberg table {spelled(path)}")
        with self.explained():
            is_pinned = _METADATA.fullmatch(path.name)
            self._table = self._open(path) if is_pinned else self._latest(names_in(path / "metadata"))
            self.columns = [field.name for field in self._table.schema().fields]
        # Its metadata names every file in full, so a copy of the folder would give the rows of the original.
        location = self._table.location()
        original = Path(re.sub(r"^file:", "", location).replace("//", "/"))
        same = spelled(original) == spelled(path) or any(
            Path(each).resolve() == path.resolve() for each in (original, unquote(str(original)))
        )
        if not (is_pinned or same):
            raise InputError(
                f"{spelled(path)} is a copy of the Iceberg table at {location}, whose files it names. Read that one."
            )

    def _open(self, metadata: Path) -> Any:
        settings = {"s3.endpoint": s3.endpoint(), "s3.region": s3.region()}
        properties = {key: value for key, value in settings.items() if value}
        return self._library.StaticTable.from_metadata(spelled(metadata), properties)

    def _latest(self, names: list[str]) -> Any:
        """Versions are numbered. A number recurs after a commit that lost a race, or if the table was made anew."""
        numbers = {name: int(found[1]) for name in names if (found := _METADATA.fullmatch(name))}
        if len(set(numbers.values())) == len(numbers):
            return self._open(self.path / "metadata" / max(numbers, key=numbers.__getitem__))
        tables = {name: self._open(self.path / "metadata" / name) for name in numbers}
        uuid = max(tables.values(), key=lambda table: table.metadata.last_updated_ms).metadata.table_uuid
        numbers = {name: number for name, number in numbers.items() if tables[name].metadata.table_uuid == uuid}
        newest = sorted(name for name, number in numbers.items() if number == max(numbers.values()))
        if len(newest) > 1:
            raise RecallwatchError(
                f"The Iceberg table {spelled(self.path)} has two latest versions, {newest[0]} and {newest[1]}, and "
                "only its catalog knows which was committed. Try again after its next commit, or name that file."
            )
        return tables[newest[0]]

    def rows(self, columns: Sequence[str]) -> pa.RecordBatchReader:
        return self._table.scan(selected_fields=tuple(columns)).to_arrow_batch_reader()


def local_names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (there may be thousands to look into)
    except OSError:
        return []


def lake_at(path: Path, names_in: NamesIn) -> type[Delta | Iceberg] | None:
    if is_pattern(path.name) and not path.exists():
        return None
    if names_in(path / "_delta_log"):
        return Delta
    if _METADATA.fullmatch(path.name) or any(map(_METADATA.fullmatch, names_in(path / "metadata"))):
        return Iceberg
    if names_in(path / ".hoodie"):
        raise InputError(f"{spelled(path)} is a Hudi table, which is not read. Export it as Parquet.")
    return None


def refuse_files_of_a_lake(path: Path, folders: Sequence[Path], names_in: NamesIn) -> None:
    """`folders` are those that hold the files which `path` stands for."""
    for folder in folders:
        if lake := lake_at(folder, names_in):
            raise InputError(
                f"{spelled(path)} takes in files of the {lake.kind} table {spelled(folder)}, which keeps deleted rows "
                f"in its files too. As the `file`, name the table's own folder: {spelled(folder)}"
            )
