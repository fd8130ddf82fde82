"""From what `init` is pointed at to tables: those of a database, and of files, folders and patterns."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from os.path import normpath
from pathlib import Path

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.config.places import in_full, is_on_s3, spelled
from recallwatch.connectors.lakes import lake_at, local_names
from recallwatch.errors import InputError, listing
from recallwatch.files.folders import is_wanted, matching_files
from recallwatch.files.names import column_key
from recallwatch.files.relations import starts_as_duckdb
from recallwatch.files.workbooks import filled_sheets, is_workbook
from recallwatch.onboarding.candidates import Candidate, candidate_of, relative_to_cwd
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.patterns import folder_pattern, format_of, pattern_for, series_key, widened
from recallwatch.onboarding.shortlist import shortlist
from recallwatch.sources.opening import open_entry, open_path, tables_of
from recallwatch.sources.tables import Table
from recallwatch.sources.workspace import Workspace

logger = logging.getLogger(__name__)

_DATABASE = re.compile(r"\.(duckdb|db|ddb)$", re.IGNORECASE)
_NO_EXTENSION = re.compile(r"[^.]+(\.[^.]*\d[^.]*)*(\.gz)?")  # as Athena, Firehose and Hive name their files
_OPTIONS_FOR_COLUMNS = "id time score decision version label label-id label-time reviewer label-weight holdout"


def find_paths(sources: Sequence[Path]) -> tuple[Path | None, list[Path]]:
    """The database among the sources, and the files, patterns and tables. A folder stands for those in it."""
    places = [Path(normpath(in_full(source))) for source in sources]
    paths = list(dict.fromkeys(path for place in places for path in _contents(place)))
    databases = [path for path in paths if _is_database(path)]
    if len(databases) > 1:
        raise InputError(f"{databases[0]} and {databases[1]} are both databases, and a monitor reads one. Name one.")
    return next(iter(databases), None), [path for path in paths if path not in databases]


def _contents(source: Path) -> list[Path]:
    if is_on_s3(source):
        return [source]
    if not source.is_dir():
        matching_files(source)  # which refuses a path that stands for no file
        return [source]
    if not (found := sorted(_inside(source))):
        raise InputError(
            f"{source} holds no DuckDB, Parquet, CSV, TSV, JSON Lines or .xlsx file. Name the files themselves."
        )
    return found


def _inside(folder: Path) -> Iterator[Path]:
    """Its data files, and its Delta and Iceberg tables as wholes."""
    if lake_at(folder, local_names):
        yield folder
        return
    for entry in folder.iterdir():
        is_data = is_wanted([entry.name], ["*"])
        if entry.is_dir():
            yield from _inside(entry) if is_data and not entry.is_symlink() else ()
        elif (_DATABASE.search(entry.name) and not entry.name.startswith((".", "_"))) or (
            is_data and entry.is_file() and (format_of(entry) or _NO_EXTENSION.fullmatch(entry.name))
        ):
            yield entry


def _is_database(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            start = stream.read(16)
    except OSError:  # a pattern, or a fault that the file reader will explain
        return False
    if start.startswith(b"SQLite format"):
        raise InputError(
            f"{path} is a SQLite database. Put its address, sqlite:///{path}, in an environment variable, and name "
            "that with --connection-env."
        )
    return starts_as_duckdb(start)


def find_tables(
    workspace: Workspace,
    format: FileFormat,
    paths: list[Path],
    sources: Sequence[Path],
    project: Path,
    chooser: Chooser,
) -> list[Candidate]:
    """`paths` are those that `find_paths` gave for the `sources`. The configuration goes into `project`."""
    named = [chooser.given[option] for option in _OPTIONS_FOR_COLUMNS.split() if option in chooser.given]
    folders = [place for source in sources if (place := Path(normpath(in_full(source)))).is_dir()]
    files = [
        candidate_of(name, table, named) for name, table in _file_tables(workspace, format, paths, folders, project)
    ]
    tables = [*_database_tables(workspace, format, named, files, chooser), *files]
    if format.sheet and not any(file.source.format.sheet for file in files):
        raise InputError("--sheet cannot be used: no source is a workbook. Nothing was written.")
    if not (tables := list(filter(_has_rows, tables))):
        where = workspace.database or (spelled(paths[0]) if paths else workspace.remote.title)
        raise InputError(f"{where} holds no rows. Point init at logged predictions and their labels.")
    return tables


def _database_tables(
    workspace: Workspace, format: FileFormat, named: list[str], files: list[Candidate], chooser: Chooser
) -> Iterator[Candidate]:
    opened = {}
    for entry in tables_of(workspace):
        try:
            opened[entry.name] = open_entry(workspace, format.model_copy(update={"sheet": None}), entry)
        except InputError as error:  # one broken view must not hide the rest of a warehouse
            logger.warning("Left out %s. %s", entry.name, error)
    for name in shortlist(opened, files, chooser) if workspace.connection_env else opened:
        try:
            yield candidate_of(name, opened[name], named)
        except (InputError, duckdb.Error) as error:
            logger.warning("Left out %s, which cannot be read: %s", name, str(error).splitlines()[0])


def _file_tables(
    workspace: Workspace, format: FileFormat, paths: list[Path], folders: list[Path], project: Path
) -> Iterator[tuple[str, Table]]:
    wholes = [path for path in paths if is_on_s3(path) or path.is_dir()]
    groups = _groups(workspace, format, [path for path in paths if path not in wholes], folders)
    patterns = [*wholes, *(_pattern(files, set(paths) - set(files), folders, project) for files in groups)]
    names = [pattern.name for pattern in patterns]
    if len(set(names)) < len(names) or any("*" in str(pattern) for pattern in patterns):
        names = [spelled(relative_to_cwd(pattern)) for pattern in patterns]
    for name, pattern in zip(names, patterns, strict=True):
        formats = _formats(pattern if is_on_s3(pattern) or pattern.is_dir() else matching_files(pattern)[0], format)
        for each in formats:
            yield f"{name}:{each.sheet}" if len(formats) > 1 else name, open_path(workspace, each, pattern)


def _formats(file: Path, format: FileFormat) -> list[FileFormat]:
    """Each sheet of a workbook is a table."""
    if not is_workbook(file):
        return [format.model_copy(update={"sheet": None})]
    sheets = [] if format.sheet or is_on_s3(file) else filled_sheets(file)
    return [format.model_copy(update={"sheet": sheet}) for sheet in sheets] if len(sheets) > 1 else [format]


def _groups(workspace: Workspace, format: FileFormat, paths: list[Path], folders: list[Path]) -> list[list[Path]]:
    """Files with the same columns make one table, as when the shell has expanded `logs/*.csv`."""
    series: dict[str, list[Path]] = {}
    for path in paths:
        series.setdefault(series_key(path), []).append(path)
    groups: dict[object, list[Path]] = {}
    for files in series.values():
        largest = max(files, key=lambda file: file.stat().st_size if file.exists() else 0)
        try:
            columns = open_path(workspace, _formats(largest, format)[0], largest).columns
        except InputError as error:
            is_a_guess = format_of(largest) in ("", "log", "json", "out") and len(series) > 1
            if not (is_a_guess and any(map(largest.is_relative_to, folders))):
                raise
            logger.warning("Left out %s, which is no table. %s", listing(map(str, files), 2), error)
            continue
        groups.setdefault((frozenset(map(column_key, columns)), format_of(largest)), []).extend(files)
    return list(groups.values())


def _pattern(files: list[Path], others: Collection[Path], folders: list[Path], project: Path) -> Path:
    """The widest that matches none of the `others`, so that files which come later match too.

    A file that was named by itself stays as it is. So does a folder that holds the `project`, and with it all else.
    """
    source = next((folder for folder in folders if all(file.is_relative_to(folder) for file in files)), None)
    choices = [pattern_for(files)]
    if source:
        shared = [each for each in reversed(files[0].parents) if all(file.is_relative_to(each) for file in files)]
        own = [each for each in shared if each.is_relative_to(source) and not project.is_relative_to(each)]
        choices[:0] = [*(folder_pattern(folder, files) for folder in own), widened(files, source)]
    for pattern in choices:
        if files == [pattern] or (all(map(Path.exists, files)) and set(matching_files(pattern)) == set(files)):
            return pattern
    if all(map(Path.exists, files)) and not set(others) & set(matching_files(choices[-1])):
        return choices[-1]
    raise InputError(
        f"{files[0]} and {files[1]} look like parts of one table, but {choices[-1]} also matches other files. "
        "Give init one pattern for each table, in quotes."
    )


def _has_rows(table: Candidate) -> bool:
    try:
        return not table.sample.is_empty()
    except duckdb.Error as error:  # one broken view must not hide the rest of a warehouse
        logger.warning("Left out %s, which cannot be read: %s", table.name, str(error).splitlines()[0])
        return False
