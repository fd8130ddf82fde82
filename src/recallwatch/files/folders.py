"""Which files a path or pattern stands for, and what their folders say about their rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from recallwatch.errors import InputError, suggestion
from recallwatch.files.stamps import Stamps, stamps_of

_PATTERN = re.compile(r"[*?[]")
_PARTITION = re.compile(r"([^=]+)=([^=]*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Listing:
    """The files that a path stood for at one moment."""

    path: Path
    root: Path  # the last folder before the pattern or the file's name
    files: tuple[Path, ...]
    stamps: Stamps

    def partitions(self, file: Path) -> dict[str, str | None]:
        """The columns that a file's `key=value` folders add: those below the root, and those that the root ends in.

        Any folder further up is only where the project happens to be.
        """
        last = list(takewhile(_PARTITION.fullmatch, reversed(self.root.parts)))
        return folder_values([*reversed(last), *file.relative_to(self.root).parts[:-1]])


def folder_values(folders: Iterable[str]) -> dict[str, str | None]:
    found = filter(None, map(_PARTITION.fullmatch, folders))
    return {key: None if value == _NO_VALUE else unquote(value) for key, value in (match.groups() for match in found)}


def list_files(path: Path) -> Listing:
    stamps = stamps_of(matching_files(path))
    return Listing(path, _last_folder(path), tuple(stamps), stamps)


def matching_files(path: Path) -> list[Path]:
    """The file at `path`, or those its pattern matches, by name, without hidden files or the like of _SUCCESS."""
    if path.is_dir():
        kind = next((file.suffix for file in path.rglob("*.*") if _is_data(file)), ".parquet")
        raise InputError(f"{path} is a folder. Name the files in it with a pattern such as '{path}/**/*{kind}'.")
    if path.is_file():
        return [path]
    if path.exists():
        raise InputError(f"{path} is a pipe or device, and files are read more than once. Save it to a file first.")
    folder = _last_folder(path)
    pattern = str(path.relative_to(folder))
    if not _PATTERN.search(pattern):
        hint = suggestion(pattern, (entry.name for entry in folder.iterdir()))
        raise InputError(f"There is no file at {path}.{hint or ' Check the path.'}")
    try:
        found = [file for file in folder.glob(f"{pattern}/*" if pattern.endswith("**") else pattern) if _is_data(file)]
    except ValueError:
        raise InputError(f"{path} is not a valid pattern. Write ** as a whole folder: logs/**/*.csv.") from None
    found = [file for file in found if not any(part[0] in "._" for part in file.relative_to(folder).parts[:-1])]
    if not found:
        raise InputError(f"No file matches {path}. Check the pattern; ** matches folders at any depth.")
    return sorted(found)


def is_matched(file: Path, path: Path) -> bool:
    """Whether a file, which need not exist yet, is the one at `path` or fits its pattern."""
    file, path = file.resolve(), path.resolve()
    if file == path:
        return True
    folder = _last_folder(path)
    return file.is_relative_to(folder) and _fits(file.relative_to(folder).parts, path.relative_to(folder).parts)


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


def _is_data(file: Path) -> bool:
    return file.is_file() and not file.name.startswith((".", "_", "~$"))
