"""Local copies of a source's rows. A run keeps its copies, so that the next reads only what has changed."""

import hashlib
import json
import os
import shutil
from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from recallwatch.files.stamps import Stamp

_ANSWERS = "answers.json"


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


class Copies:
    """Each reading makes its own in `folder`. Those in `kept` are never changed, so anyone may start from them."""

    def __init__(self, folder: Path, kept: Path | None = None) -> None:
        self.folder, self.kept = folder, kept
        self._answers: dict[str, dict[str, Any]] = {}  # by what they are about, and then by the question
        self._withheld: set[str] = set()

    def place(self, name: str) -> Path:
        target = self.folder / name
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return target

    def beginning_with(self, start: str) -> list[Path]:
        """This reading's copies, and then the kept ones."""
        return [copy for folder in filter(None, [self.folder, self.kept]) for copy in sorted(folder.glob(f"{start}*"))]

    def kept_names(self, start: str) -> list[str]:
        """Those that begin so."""
        names = self._kept_names
        return list(takewhile(lambda name: name.startswith(start), names[bisect_left(names, start) :]))

    @cached_property
    def _kept_names(self) -> list[str]:
        return sorted(copy.name for copy in self.kept.glob("*")) if self.kept else []

    def take_kept(self, name: str, target: Path) -> bool:
        """Puts the last run's copy at `target`, where no later run can remove it, if there is one."""
        if not self.kept:
            return False
        with suppress(OSError):
            os.link(self.kept / name, target)
            return True
        with suppress(FileNotFoundError, PermissionError):  # the two folders may be on different disks
            shutil.copy2(self.kept / name, target)
            return True
        return False

    def remembered(self, name: str, question: str, find: Callable[[], Any]) -> Any:
        """The answer of this reading or of the last run, or else that of `find`. It must be plain enough for JSON."""
        answers = self._answers.setdefault(name, {})
        if question not in answers:
            earlier = self._kept_answers.get(name, {})
            answers[question] = earlier[question] if question in earlier else find()
        return answers[question]

    def about_file(self, file: Path, stamp: Stamp, question: str, find: Callable[[], Any]) -> Any:
        """Remembered for as long as the file has that stamp."""
        name = f"{file} {tuple(stamp)}"
        if not stamp.is_settled:
            self.withhold(name)
        return self.remembered(name, question, find)

    @cached_property
    def _kept_answers(self) -> dict[str, dict[str, Any]]:
        with suppress(OSError, ValueError):  # none were kept, they are another user's, or a crash cut them short
            return dict(json.loads((self.kept / _ANSWERS).read_bytes())) if self.kept else {}
        return {}

    def withhold(self, name: str) -> None:
        """Later runs get neither the answers about it, nor its copy, nor those called `<name>.<anything>`."""
        self._withheld.add(name)

    def keep(self) -> None:
        """In place of the last run's. They are as private as the sources, which the store's readers may not see."""
        assert self.kept
        if answers := {name: found for name, found in self._answers.items() if name not in self._withheld}:
            self.place(_ANSWERS).write_text(json.dumps(answers))
        for copy in list(self.folder.glob("*.parquet")):
            if copy.name.partition(".")[0] in self._withheld:
                copy.unlink()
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
