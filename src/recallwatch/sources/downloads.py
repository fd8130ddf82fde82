"""Files on S3, which are read from local copies."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from recallwatch.config.places import bucket_and_key
from recallwatch.connectors.lakes import refuse_files_of_a_lake
from recallwatch.connectors.s3 import Bucket
from recallwatch.errors import InputError
from recallwatch.files.folders import folders_above
from recallwatch.sources.workspace import Workspace

_DOWNLOADS_AT_ONCE = 8
_PARTITION = re.compile(r"=|^[\d-]+$")  # these are too many to ask the server about each, and no table begins in one
_SETTLED_SECONDS = 60  # S3 dates a file to the second, so a younger one could be replaced under the same date


def download(workspace: Workspace, bucket: Bucket, path: Path) -> Path:
    """The local path or pattern that stands for one on S3. Files that the last run kept are not fetched again."""
    copies, files = workspace.copies, bucket.files(path)
    if len(files) > 1 or files[0].path != bucket_and_key(path):
        _scheme, *folders = folders_above(Path(path.parts[0], file.path) for file in files)
        refuse_files_of_a_lake(path, [each for each in folders if not _PARTITION.search(each.name)], bucket.names_in)

    def fetch(file: Any) -> None:
        if ".." in file.path.split("/"):
            raise InputError(f"s3://{file.path} has .. in its name, which no local copy can have. Rename it.")
        name = f"s3/{file.path}"
        if (target := copies.place(name)).exists():
            return
        if copies.take_kept(name, target):
            if (target.stat().st_size, target.stat().st_mtime_ns) == (file.size, file.mtime_ns):
                return
            target.unlink()
        bucket.download(file, target)
        if time.time() - file.mtime_ns / 1e9 > _SETTLED_SECONDS:
            os.utime(target, ns=(file.mtime_ns, file.mtime_ns))

    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as threads:
        list(threads.map(fetch, files))
    return copies.folder / "s3" / bucket_and_key(path)
