"""How a text file or a workbook was saved."""

import codecs
from typing import Annotated, Literal

from pydantic import AfterValidator

from recallwatch.config.base import Section

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"unknown encoding {name!r}. Use a name such as 'utf-8', 'utf-16' or 'cp1252'") from None
    return codecs.lookup(name).name


def _one_character(given: str) -> str:
    delimiter = _DELIMITER_NAMES.get(given.lower(), given)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise ValueError(f"{given!r} is not a delimiter. Give one character, such as ';', or the word 'tab'")
    return delimiter


def _order_or_pattern(given: str) -> str:
    if given.lower() in ("dmy", "mdy", "ymd"):
        return given.lower()
    if "%" not in given:
        raise ValueError(f"{given!r} is not a date format. Use 'dmy', 'mdy', 'ymd' or a pattern such as '%d.%m.%Y %Hh'")
    return given


class FileFormat(Section):
    """Each setting but the encoding is worked out from the file, and is needed only where the file is ambiguous."""

    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = None
    decimal: Literal[".", ","] | None = None
    date_format: Annotated[str, AfterValidator(_order_or_pattern)] | None = None
    sheet: str | None = None
