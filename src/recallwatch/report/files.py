"""Writing an output: never over an input, and so that a reader sees the old file or the new one, never a part."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from recallwatch.config import Config
from recallwatch.errors import InputError, RecallwatchError
from recallwatch.files.folders import is_matched


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block ends without an error."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}. Name a file.")
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid4().hex}.tmp")
        draft.touch()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose a place that is writable.") from None
    try:
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise RecallwatchError(
            f"Cannot write {path}, so it is as it was: {error.strerror or error}. Check that its disk has room."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def refuse_inputs(path: Path, config: Config) -> None:
    if any(is_matched(path, read) for read in config.files_read()):
        raise InputError(
            f"{path} is the configuration, the store or a source, and is not written over. Choose another name."
        )
