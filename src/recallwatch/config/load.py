"""Reading recallwatch.toml."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ByteSize, Field, ValidationError, field_validator, model_validator

from recallwatch.config.base import RelativePath
from recallwatch.config.defaults import check_defaults, place_as_written, with_defaults
from recallwatch.config.monitor import Monitor
from recallwatch.config.operations import OperationSettings
from recallwatch.config.places import with_home
from recallwatch.errors import InputError, listing, suggestion

DEFAULT_MEMORY = 2 * 10**9
LEAST_MEMORY = 10**9
_LIBRARY_BYTES = 650 * 10**6
_STORE_SHARE_OF_MEMORY, _LEAST_STORE_BYTES = 0.075, 150 * 10**6


def _workable(memory: int) -> int:
    """The libraries' own size weighs more the less memory there is."""
    return min(memory, int((memory - _LIBRARY_BYTES) * DEFAULT_MEMORY / (DEFAULT_MEMORY - _LIBRARY_BYTES)))


class Config(OperationSettings):
    store: RelativePath = Field(Path("monitoring.duckdb"), validate_default=True)
    memory: ByteSize = ByteSize(DEFAULT_MEMORY)
    defaults: dict[str, Any] = Field(default_factory=dict, exclude=True)  # as written. Each monitor has taken them in
    monitors: Annotated[dict[str, Monitor], Field(min_length=1)]
    _path: Path | None = None
    _whole: "Config | None" = None
    _configured_store: Path | None = None  # where `store` has been replaced
    _notifies_anyway: bool = False
    _shares: int = 1  # the monitors that work in `memory` at once
    _shares_aside: int = 0  # for other things than monitors

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def configured_store(self) -> Path:
        return self._configured_store or self.store

    @property
    def notifies(self) -> bool:
        """Whether a run reaches channels, the heartbeat, the report and the export. A replay elsewhere must not."""
        return self._notifies_anyway or self.store.resolve() == self.configured_store.resolve()

    def why_silent(self) -> str | None:
        """For the user, if this store leaves anything untouched that the configured one would reach."""
        outlets = self.channels, self.heartbeat_url, self.heartbeat_url_env, self.report, self.prometheus_file
        if self.notifies or not (any(outlets) or self.publish_env):
            return None
        return (
            f"{self.store} is not the configured store, so no page, heartbeat, report or export goes out. "
            "Pass --notify if they should."
        )

    def with_store(self, store: Path, *, notify: bool = False) -> "Config":
        moved = self.model_copy(update={"store": store})
        moved._configured_store, moved._notifies_anyway = self.configured_store, notify
        moved._whole = self._whole and self._whole.with_store(store, notify=notify)
        return moved

    @property
    def work_memory(self) -> int:
        """What each step of a monitor takes its share of."""
        return _workable(self.memory) // self._shares

    @property
    def store_memory(self) -> float:
        return max(_STORE_SHARE_OF_MEMORY * self.memory, _LEAST_STORE_BYTES)

    @property
    def most_shares(self) -> int:
        """How many monitors `memory` holds at once, if each gets what the least setting gives to one."""
        return _workable(self.memory) // _workable(LEAST_MEMORY) - self._shares_aside

    @property
    def is_shared(self) -> bool:
        return self._shares > 1

    def shared_among(self, n_monitors: int) -> "Config":
        share = self.model_copy()
        share._shares = n_monitors + self._shares_aside
        return share

    def setting_aside(self, n_shares: int) -> "Config":
        """With fewer shares for monitors that work side by side. One that works alone still has all of `memory`."""
        rest = self.model_copy()
        rest._shares_aside = n_shares
        return rest

    def with_only(self, names: Collection[str]) -> "Config":
        chosen = {name: monitor for name, monitor in self.monitors.items() if name in names}
        selection = self.model_copy(update={"monitors": chosen})
        selection._whole = self.with_every_monitor()
        return selection

    def without_outlets(self) -> "Config":
        """For another machine, which needs neither the channels' secrets nor a way to the world."""
        bare = self.model_copy(update={"channels": {}, "heartbeat_url": None})
        bare._whole = self._whole and self._whole.without_outlets()
        return bare

    def with_every_monitor(self) -> "Config":
        """The configuration before `--monitor` chose among them."""
        return self._whole or self

    def files_read(self) -> list[Path]:
        """The files and patterns that runs read, for any monitor: no output may take their place."""
        paths = [self._path, self.store]
        for monitor in self.with_every_monitor().monitors.values():
            sources = filter(None, [monitor.predictions, monitor.labels, monitor.images])
            paths += [monitor.database, monitor.suite, *(source.file for source in sources)]
        return [path for path in paths if path]

    @model_validator(mode="before")
    @classmethod
    def _share_defaults(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and "defaults" in given and isinstance(given.get("monitors"), dict)):
            return given
        check_defaults(given["defaults"])
        monitors = {
            name: with_defaults(own, given["defaults"]) if isinstance(own, dict) else own
            for name, own in given["monitors"].items()
        }
        return given | {"monitors": monitors}

    @field_validator("monitors", mode="before")
    @classmethod
    def _name_monitors(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: keys | {"name": name} if isinstance(keys, dict) else keys for name, keys in given.items()}

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.memory < LEAST_MEMORY:
            raise ValueError('memory is less than the libraries alone need. Set it to "1GB" or more')
        for monitor in self.monitors.values():
            if unknown := [name for name in monitor.channels or () if name not in self.channels]:
                name = unknown[0]
                raise ValueError(
                    f"monitors.{monitor.name}.channels names {name!r}, but there is no [channels.{name}]."
                    f"{suggestion(name, self.channels)} Channels: {listing(self.channels)}"
                )
        return self


def load_config(
    path: str | Path, store: str | Path | None = None, monitors: Sequence[str] | None = None, *, notify: bool = False
) -> Config:
    """The configuration at `path`, with `store` in place of its own and only the named monitors."""
    path = with_home(path).absolute()
    written = read_toml(path)
    try:
        config = Config.model_validate(written, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error, written)}") from None
    config._path = path
    if store is not None:
        config = config.with_store(with_home(store).absolute(), notify=notify)
    for monitor in config.monitors.values():
        if monitor.database and monitor.database.resolve() == config.store.resolve():
            raise InputError(
                f"The store and the database of monitor {monitor.name!r} are both {config.store}. "
                "Sources are never written to: give the store a file of its own."
            )
    if unknown := [name for name in monitors or () if name not in config.monitors]:
        name = unknown[0]
        raise InputError(
            f"{path} has no monitor {name!r}.{suggestion(name, config.monitors)} It has {listing(config.monitors)}."
        )
    return config.with_only(monitors or config.monitors)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(
            f"There is no configuration at {path}. Pass --config PATH, or write one with `recallwatch init SOURCE`."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Pass --config with a readable TOML file.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None


def describe(error: ValidationError, written: Mapping[str, Any] | None = None) -> str:
    """Each wrong setting, with what was found there unless that could be a secret."""
    lines = []
    for found in error.errors(include_url=False):
        parts = place_as_written(found["loc"], written) if written else found["loc"]
        place = ".".join(map(str, parts)).replace("costs.usual", "costs").replace(".by_class", "")
        message = found["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
        if found["type"] == "missing":
            message = "this setting is required. Add it"
        elif (
            found["type"] != "value_error"
            and found["loc"][:1] == ("monitors",)
            and "." in place
            and not isinstance(found["input"], dict)
        ):
            message += f", but it is {found['input']!r}"
        lines.append(f"{place}: {message}." if place else f"{message}.")
    return "\n".join(dict.fromkeys(lines))
