"""Local copies of rows that live elsewhere. A run keeps its copies, so that the next fetches only what has changed."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recallwatch.files.text_copies import digest


@dataclass(frozen=True)
class Copies:
    """Each reading makes its own in `folder`. Those in `kept` are never changed, so anyone may start from them."""

    folder: Path
    kept: Path | None

    def place(self, name: str) -> Path:
        target = self.folder / name
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return target

    def beginning_with(self, start: str) -> list[Path]:
        """This reading's copies, and then the kept ones."""
        return [copy for folder in filter(None, [self.folder, self.kept]) for copy in sorted(folder.glob(f"{start}*"))]

    def take_kept(self, name: str, target: Path) -> bool:
        """Puts the last run's copy at `target`, where no later run can remove it, if there is one."""
        if not self.kept:
            return False
        with suppress(OSError):
            os.link(self.kept / name, target)
            return True
        with suppress(FileNotFoundError):  # which also says that the two folders are on different disks
            shutil.copy2(self.kept / name, target)
            return True
        return False

    def keep(self) -> None:
        """In place of the last run's. They are as private as the sources, which the store's readers may not see."""
        assert self.kept
        shutil.rmtree(self.kept, ignore_errors=True)
        if self.folder.exists():
            self.kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.rename(self.kept)


def _folder(store: Path) -> Path:
    return store.with_name(f"{store.name}.work") / "copies"


def kept_copies(store: Path, monitor: str) -> Path:
    return _folder(store) / digest(monitor)


def drop_copies_of_others(store: Path, monitors: Iterable[str]) -> None:
    """A monitor that has been removed leaves none of its rows behind."""
    for folder in set(_folder(store).glob("*")) - {kept_copies(store, monitor) for monitor in monitors}:
        shutil.rmtree(folder, ignore_errors=True)
