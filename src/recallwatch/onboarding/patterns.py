"""One pattern for many files, which tomorrow's file will match too."""

import re
from collections.abc import Sequence
from os.path import commonpath, commonprefix
from pathlib import Path

_STAMP = re.compile(r"(\w+=)?\d{2}[\d_-]*")


def common_start(names: Sequence[str]) -> str:
    return commonprefix(names)  # noqa: RUF071 (these are names, so character by character is right)


def common_end(names: Sequence[str]) -> str:
    return common_start([name[::-1] for name in names])[::-1]


def series_key(file: Path) -> str:
    """What the files of one series share: their path without its numbers."""
    return re.sub(r"\d+", "0", str(file))


def pattern_for(files: Sequence[Path]) -> Path:
    if len(files) == 1:
        return files[0]
    if len({len(file.parts) for file in files}) > 1:
        folder = Path(commonpath(files))
        return folder / "**" / _wildcard([file.name for file in files])
    levels = [list(names) for names in zip(*(file.parts for file in files), strict=True)]
    start = next(depth for depth, names in enumerate(levels) if len(set(names)) > 1)
    while _STAMP.fullmatch(levels[start - 1][0]):  # all the files so far may be in year=2026
        start -= 1
    return Path(*files[0].parts[:start], *map(_wildcard, levels[start:]))


def _wildcard(names: list[str]) -> str:
    if len(set(names)) == 1 and not _STAMP.fullmatch(names[0]):
        return names[0]
    start = re.split(r"\d", common_start(names))[0]
    end = re.split(r"\d", common_end([name[len(start) :] for name in names]))[-1]
    return f"{start}*{end}"
