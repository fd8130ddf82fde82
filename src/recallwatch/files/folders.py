"""Which files a path or pattern stands for, and what their folders say about their rows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from fnmatch import fnmatchcase
from io import BufferedReader
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from urllib.parse import unquote

from recallwatch.errors import InputError, suggestion
from recallwatch.files.stamps import Stamps, stamps_of

_PATTERN = re.compile(r"[*?[]")
_PARTITION = re.compile(r"([^=]+)=([^=]*)")
PATH_DATE = "path_date"  # the column of the date in each file's folders or name
_DATE = re.compile(r"(?<![^\W_])((?:19|20)\d\d)(?:[-_./](\d\d?)[-_./](\d\d?)|(\d\d)(\d\d))(?:(?![^\W_])|(?=T\d))")
_DATE_PART = re.compile(r"([^=]+=)?\d[\d_.-]*")
# What lies among data files and holds no rows, or rows that another file has too.
_NO_DATA = re.compile(
    r"(\.(crc|md5|sha\d+|tmp|temp|\w+\.part|partial|inprogress|bak|orig|swp|lock|md|html|pdf|png|toml|ya?ml|py|ipynb|sql"
    r"|prom|wal|duckdb|metadata)|~|\$folder\$|"
    r"(^|[\da-f]{5}-)manifest(\.\w+)?|^readme(\.\w+)?)$",
    re.IGNORECASE,
)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Listing:
    """The files that a path stood for at one moment."""

    path: Path
    root: Path  # the last folder before the pattern or the file's name
    files: tuple[Path, ...]
    stamps: Stamps
    dates: Mapping[Path, str] | None = None  # of each file, where they are to be a column

    def only(self, files: Sequence[Path]) -> "Listing":
        return replace(self, files=tuple(files), stamps={file: self.stamps[file] for file in files})

    def names_below_root(self, file: Path) -> tuple[str, ...]:
        """Those of its folders, and its own."""
        return file.parts[len(self.root.parts) :]

    @property
    def context(self) -> object:
        """All that the columns from paths turn on, beside each file's names below the root."""
        return self._last_folders(_PARTITION), self.dates and self._last_folders(_DATE_PART)

    def _last_folders(self, pattern: re.Pattern[str]) -> list[str]:
        """Those that the root ends in, as far up as they match."""
        return list(takewhile(pattern.fullmatch, reversed(self.root.parts)))[::-1]

    def with_dates(self) -> "Listing | None":
        """With the date that each file's path holds, if any does. Only the folders that a partition could be count."""
        above = self._last_folders(_DATE_PART)
        dates = {file: _date_in([*above, *self.names_below_root(file)]) for file in self.files}
        if not any(dates.values()):
            return None
        if undated := next((file for file, day in dates.items() if not day), None):
            raise InputError(
                f"{undated} has no date in its path, as the other files do. Move it, or narrow the pattern."
            )
        return replace(self, dates={file: day for file, day in dates.items() if day})

    def partitions(self, file: Path) -> dict[str, str | None]:
        """The columns that a file's `key=value` folders add: those below the root, and those that the root ends in.

        Any folder further up is only where the project happens to be.
        """
        values = folder_values([*self._last_folders(_PARTITION), *self.names_below_root(file)[:-1]])
        return values | ({PATH_DATE: self.dates[file]} if self.dates else {})


def _date_in(names: Sequence[str]) -> str | None:
    """The first date, as in 2026/06/01, year=2026/month=6/day=1 or scores_20260601.csv."""
    for found in _DATE.finditer(re.sub(r"(^|/)[^/=]+=", r"\1", "/".join(names))):
        year, *rest = map(int, filter(None, found.groups()))
        with suppress(ValueError):
            return date(year, *rest).isoformat()
    return None


def folder_values(folders: Iterable[str]) -> dict[str, str | None]:
    found = filter(None, map(_PARTITION.fullmatch, folders))
    return {key: None if value == _NO_VALUE else unquote(value) for key, value in (match.groups() for match in found)}


def list_files(path: Path) -> Listing:
    stamps = stamps_of(matching_files(path))
    return Listing(path, path if path.is_dir() else _last_folder(path), tuple(stamps), stamps)


def listing_of(files: Sequence[Path]) -> Listing:
    """Of files in one folder, in this order."""
    return Listing(files[0].parent, files[0].parent, tuple(files), stamps_of(files))


@contextmanager
def opened(file: Path) -> Iterator[BufferedReader]:
    try:
        with file.open("rb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None


def folders_above(files: Iterable[Path]) -> list[Path]:
    """Those that hold any of the files, however far down, the outermost first."""
    parents = {file.parts[:-1] for file in files}
    return [
        Path(*names) for names in sorted({parent[: depth + 1] for parent in parents for depth in range(len(parent))})
    ]


def is_pattern(name: str) -> bool:
    return bool(_PATTERN.search(name))


def matching_files(path: Path) -> list[Path]:
    """The file at `path`, or the data files that its folder holds or its pattern matches, by name."""
    if path.is_file():
        return [path]
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a pipe or device, and files are read more than once. Save it to a file first.")
    folder = path if path.is_dir() else _last_folder(path)
    pattern = "**" if folder == path else str(path.relative_to(folder))
    if not is_pattern(pattern):
        hint = suggestion(pattern, (entry.name for entry in folder.iterdir()))
        raise InputError(f"There is no file at {path}.{hint or ' Check the path.'}")
    try:
        found = list(folder.glob(f"{pattern}/*" if pattern.endswith("**") else pattern))
    except ValueError:
        raise InputError(f"{path} is not a valid pattern. Write ** as a whole folder: logs/**/*.csv.") from None
    found = [file for file in found if _is_data(file.parts[len(folder.parts) :], pattern) and file.is_file()]
    if not found and folder == path:
        raise InputError(f"The folder {path} holds no data files. Check the path.")
    if not found:
        raise InputError(f"No file matches {path}. Check the pattern; ** matches folders at any depth.")
    return sorted(found, key=attrgetter("parts"))  # as paths compare, in a fraction of the time


def is_wanted(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """Whether a file's path fits a pattern and is that of a data file. Both are given name by name."""
    return _fits(names, patterns) and _is_data(names, patterns[-1])


def is_matched(file: Path, path: Path) -> bool:
    """Whether a file, which need not exist yet, is the one at `path`, or would be read with its folder or pattern."""
    file, path = file.resolve(), path.resolve()
    if file == path:
        return True
    folder = path if path.is_dir() else _last_folder(path)
    patterns = path.relative_to(folder).parts or ("**",)
    return file.is_relative_to(folder) and is_wanted(file.relative_to(folder).parts, patterns)


def _last_folder(path: Path) -> Path:
    """Only what follows the last folder that exists is a pattern: "exports [old]" may be a real name."""
    return next((parent for parent in path.parents if parent.is_dir()), path)


def _fits(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """`Path.match` takes ** for a single folder."""
    if not patterns:
        return not names
    if patterns[0] == "**":
        return any(_fits(names[start:], patterns[1:]) for start in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], patterns[0]) and _fits(names[1:], patterns[1:])


def _is_data(names: Sequence[str], pattern: str) -> bool:
    """Not hidden, nor the like of _SUCCESS. A pattern that names an extension is taken at its word."""
    is_hidden = any(name.startswith((".", "_", "~$")) or name.endswith(".duckdb.work") for name in names)
    return not (is_hidden or (pattern.endswith("*") and _NO_DATA.search(names[-1])))
