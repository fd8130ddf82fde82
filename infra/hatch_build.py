"""Make the top-level flows/, tasks/ and sql/ importable as part of the package in an editable install."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LinkFolders(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        for name in ("flows", "tasks", "sql"):
            link = Path(self.root, "src", "recallwatch", name)
            if not link.is_symlink():
                link.symlink_to(Path("..", "..", name), target_is_directory=True)
