"""Files on S3, or on a server that speaks its protocol. Keys, region and endpoint come from AWS's own variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

from recallwatch.config.places import bucket_and_key, spelled
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.files.folders import is_pattern, is_wanted

_CONNECT_SECONDS, _REQUEST_SECONDS = 10, 60
_DEFAULT_REGION = "us-east-1"  # which other servers than Amazon's expect


def endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def region() -> str | None:
    """With none, a client asks Amazon where the bucket is, which is wrong for any other server."""
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or (endpoint() and _DEFAULT_REGION)


class Bucket:
    def __init__(self, path: Path) -> None:
        from pyarrow import fs

        self._path, self._selector = path, fs.FileSelector
        with self._explained():
            self._client = fs.S3FileSystem(
                region=region() or fs.resolve_s3_region(path.parts[1]),
                endpoint_override=endpoint(),
                connect_timeout=_CONNECT_SECONDS,
                request_timeout=_REQUEST_SECONDS,
            )

    def names_in(self, folder: Path) -> list[str]:
        with self._explained():
            return [entry.base_name for entry in self._entries(folder, recursive=False)]

    def files(self, path: Path) -> list[Any]:
        """pyarrow's FileInfo for the file at `path`, or for those that its folder holds or its pattern matches."""
        folder = Path(*takewhile(lambda name: not is_pattern(name), path.parts))
        with self._explained():
            if folder == path and len(path.parts) > 2:
                entry = self._client.get_file_info(bucket_and_key(path))
                if entry.is_file:
                    return [entry]
            pattern, depth = path.relative_to(folder).parts or ("**",), len(folder.parts) - 1
            entries = self._entries(folder, recursive=len(pattern) > 1 or "**" in pattern)
        # Some writers mark a folder with an empty object.
        found = [
            each for each in entries if each.is_file and each.size and is_wanted(each.path.split("/")[depth:], pattern)
        ]
        if not found:
            raise InputError(f"No file matches {spelled(path)}. Check the address; ** matches folders at any depth.")
        return found

    def download(self, file: Any, target: Path) -> None:
        from pyarrow import fs

        with self._explained():
            fs.copy_files(file.path, str(target), source_filesystem=self._client)

    def _entries(self, folder: Path, *, recursive: bool) -> list[Any]:
        selector = self._selector(bucket_and_key(folder), allow_not_found=True, recursive=recursive)
        return list(self._client.get_file_info(selector))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise RecallwatchError(
                f"Cannot read {spelled(self._path)}: {str(error).rstrip('. ')}. Check that the server can be reached, "
                "and AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and, if it is not Amazon's, AWS_ENDPOINT_URL."
            ) from None
