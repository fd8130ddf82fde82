"""One pattern for many files, which tomorrow's file will match too."""

import re
from collections.abc import Sequence
from os.path import commonpath, commonprefix
from pathlib import Path

from recallwatch.files.workbooks import WORKBOOK_EXTENSIONS

_STAMP = re.compile(r"(\w+=)?\d{2}[\d_-]*")
_NEVER_ROTATED = ("parquet", "parq", "pq", *WORKBOOK_EXTENSIONS)
_FORMAT = re.compile(rf"\.({'|'.join(_NEVER_ROTATED)}|csv|tsv|jsonl|ndjson|json|log)(?=$|[._-])", re.IGNORECASE)


def common_start(names: Sequence[str]) -> str:
    return commonprefix(names)  # noqa: RUF071 (these are names, so character by character is right)


def common_end(names: Sequence[str]) -> str:
    return common_start([name[::-1] for name in names])[::-1]


def format_of(file: Path) -> str:
    """The extension that names its format, which compression or rotation may follow; or nothing."""
    return next(reversed(_FORMAT.findall(file.name)), "")


def series_key(file: Path) -> str:
    """What the files of one series share: their path without its numbers, partitions and marks of rotation."""
    extension = f".{format_of(file)}"
    name = file.name if extension == "." else file.name.rpartition(extension)[0] + extension
    return re.sub(r"(?i)[\da-f]{8}[\da-f-]*|\d+|(?<==)[^/]*(?=/)", "0", str(file.with_name(name)))


def folder_pattern(folder: Path, files: Sequence[Path]) -> Path:
    """For a folder that holds one table and nothing else."""
    extensions = set(map(format_of, files))
    if len(extensions) > 1 or not (extension := extensions.pop()):
        return folder / "**" / "*"
    return folder / "**" / f"*.{extension}{'' if extension.lower() in _NEVER_ROTATED else '*'}"


def widened(files: Sequence[Path], folder: Path) -> Path:
    """For the files of one table among others in a folder. Even a single file's date or number may change."""
    below = [file.relative_to(folder).parts for file in files]
    if len(set(map(len, below))) > 1:
        return pattern_for(files)
    *folders, names = map(list, zip(*below, strict=True))
    return _below(folder, *map(_any_folder, folders), _any_file(names))


def pattern_for(files: Sequence[Path]) -> Path:
    if len(files) == 1:
        return files[0]
    if len({len(file.parts) for file in files}) > 1:
        return _below(Path(commonpath(files)), "**", _any_file([file.name for file in files]))
    levels = [list(names) for names in zip(*(file.parts for file in files), strict=True)]
    start = next(depth for depth, names in enumerate(levels) if len(set(names)) > 1)
    while _STAMP.fullmatch(levels[start - 1][0]):  # all the files so far may be in year=2026
        start -= 1
    return widened(files, Path(*files[0].parts[:start]))


def _below(folder: Path, *names: str) -> Path:
    """In a pattern, a name's own bracket would open a set of characters."""
    has_wildcard = any("*" in name for name in names)
    return folder.joinpath(*(name.replace("[", "[[]") if has_wildcard else name for name in names))


def _any_folder(names: list[str]) -> str:
    if len(set(names)) == 1 and not (_STAMP.fullmatch(names[0]) or "=" in names[0]):
        return names[0]
    key, sign, _ = common_start(names).partition("=")
    return f"{key}=*" if sign else _wildcard(names)


def _any_file(names: list[str]) -> str:
    """A writer that has made only part-00000 or data_0 so far will count on."""
    return names[0] if len(set(names)) == 1 and not re.search(r"\d\d|(?<![a-zA-Z])\d", names[0]) else _wildcard(names)


def _wildcard(names: list[str]) -> str:
    start = re.split(r"\d", common_start(names))[0]
    end = re.split(r"\d", common_end([name[len(start) :] for name in names]))[-1]
    # Random hexadecimal names can begin or end alike by chance.
    return f"{re.sub(r'(?<![a-zA-Z])[a-f]{1,3}$', '', start)}*{re.sub(r'^[a-f]{1,3}(?![a-zA-Z])', '', end)}"
