"""A configuration in the making: its settings, the reason for each, and its TOML."""

import json
import os
import re
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal

from recallwatch.config.places import is_on_s3, spelled
from recallwatch.sources.workspace import Workspace

Section = Literal["monitor", "predictions", "labels"]

_COMMENT_COLUMN = 40
_LONGEST_LINE = 120
_PAGING = """\
# To be paged, add a channel: webhook, pagerduty, slack, alertmanager, email or apprise.
# [channels.oncall]
# type = "slack"
# url_env = "SLACK_WEBHOOK_URL"         # the environment variable that holds the secret
"""


@dataclass(frozen=True)
class Setting:
    section: Section
    key: str
    value: Any
    reason: str
    is_active: bool

    @property
    def path(self) -> str:
        return self.key if self.section == "monitor" else f"{self.section}.{self.key}"


@dataclass
class Draft:
    folder: Path
    name: str = "model"
    store: str = "monitoring.duckdb"
    settings: list[Setting] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    wait_days: int = 0  # by when nearly all labels have come, whether or not that is set
    flag: str | None = None  # the spelling of the logged decision that flags a row
    trouble: str | None = None  # why a run would refuse it

    def set(self, section: Section, key: str, value: Any, reason: str = "") -> None:
        self._put(Setting(section, key, self.plain(value), reason, is_active=True))

    def suggest(self, section: Section, key: str, value: Any, reason: str) -> None:
        """Write a setting as a comment."""
        self._put(Setting(section, key, value, reason, is_active=False))

    def set_query(self, section: Section, query: str, reason: str) -> None:
        self.remove(*(f"{section}.{key}" for key in ("table", "file", "encoding", "delimiter", "decimal", "sheet")))
        self.set(section, "query", f"{query}\n", reason)

    def set_database(self, workspace: Workspace) -> None:
        if workspace.connection_env:
            self.set("monitor", "connection_env", workspace.connection_env, "the variable with the database's address")
        else:
            self.set("monitor", "database", workspace.database, "opened read-only")

    def remove(self, *paths: str) -> None:
        self.settings = [setting for setting in self.settings if setting.path not in paths]

    def value(self, path: str) -> Any:
        """None unless it is set."""
        return next((setting.value for setting in self.chosen() if setting.path == path), None)

    @property
    def is_binary(self) -> bool:
        return not any(map(self.value, ("classes", "predictions.scores", "labels.outcomes")))

    def _put(self, setting: Setting) -> None:
        self.remove(setting.path)
        self.settings.append(setting)

    def plain(self, value: Any) -> Any:
        if not isinstance(value, Path):
            return value
        if is_on_s3(value):
            return spelled(value)
        # A relative path survives a move of the whole project. One that climbs far would not.
        relative = os.path.relpath(value, self.folder)
        is_near = not relative.startswith("../../") and self.folder == self.folder.resolve()
        return Path(relative if is_near or value.is_relative_to(self.folder) else value).as_posix()

    def chosen(self) -> list[Setting]:
        order = ["monitor", "predictions", "labels"]
        return sorted((s for s in self.settings if s.is_active), key=lambda setting: order.index(setting.section))

    def toml(self) -> str:
        lines = ["# Written by `recallwatch init`. Paths are relative to this file.", ""]
        lines.append(_line("store", self.store, "the DuckDB file that monitoring tables are written to"))
        for section in ("monitor", "predictions", "labels"):
            lines += ["", f"[monitors.{_key(self.name)}{'' if section == 'monitor' else '.' + section}]"]
            for setting in sorted(self.settings, key=lambda setting: not setting.is_active):
                if setting.section == section:
                    key = setting.key if setting.is_active else f"# {setting.key}"
                    lines.append(_line(key, setting.value, setting.reason))
        return "\n".join([*lines, "", _PAGING])


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {toml_value(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    if isinstance(value, str) and value.endswith("\n") and "'''" not in value and value.replace("\n", "").isprintable():
        return f"'''\n{value}'''"  # a query, which is easier to read and to edit with nothing escaped
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def _line(key: str, value: Any, reason: str) -> str:
    setting = f"{key} = {toml_value(value)}"
    if not reason:
        return setting
    comment = "# " + re.sub(r"[\x00-\x1f\x7f]", " ", reason)
    line = f"{setting.ljust(_COMMENT_COLUMN - 2)}  {comment}"
    return line if len(line) <= _LONGEST_LINE and "\n" not in line else f"{comment}\n{setting}"
