"""A file's place: a path on this machine, or an address on S3, which `Path` spells as s3:/bucket/key."""

import os
import re
from pathlib import Path

from recallwatch.errors import InputError

_SCHEME = re.compile(r"([a-z][a-z\d+]+):")
_S3 = ("s3:", "s3a:", "s3n:")  # Spark's and Hadoop's names for it too


def is_on_s3(path: Path) -> bool:
    return len(path.parts) > 1 and path.parts[0] in _S3


def bucket_and_key(path: Path) -> str:
    return "/".join(path.parts[1:])


def spelled(path: Path) -> str:
    return f"s3://{bucket_and_key(path)}" if is_on_s3(path) else str(path)


def address_fault(path: Path) -> str | None:
    """Why an address cannot be read. It is not repeated, since it may hold a password."""
    if not (scheme := _SCHEME.fullmatch(path.parts[0] if path.parts else "")) or path.exists():
        return None
    if is_on_s3(path):
        has_keys = re.search("[:@]", path.parts[1])
        return has_keys and "an S3 address takes no keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead"
    return (
        f"{scheme[1]}:// is not read as a file: only paths and s3:// are. For a database, put its address in an "
        "environment variable, and name that with the `connection_env` setting or init's --connection-env"
    )


def in_full(path: Path, folder: Path | None = None) -> Path:
    """The same place from any working folder."""
    if fault := address_fault(path):
        raise InputError(f"This source cannot be used: {fault}.")
    return path if is_on_s3(path) else (folder or Path.cwd()) / with_home(path)


def with_home(path: str | Path) -> Path:
    """With the home folder for a leading ~. As in a shell, ~old.csv is a file's name unless a user is called that."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises where there is no such user)
