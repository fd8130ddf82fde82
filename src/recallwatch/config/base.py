"""What every section of the configuration shares."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from recallwatch.config.places import address_fault, is_on_s3, with_home
from recallwatch.errors import listing, suggestion
from recallwatch.zones import zone_names

VERSION_SEGMENT = "model_version"  # whatever the column of versions is called


class Section(BaseModel):
    # Inputs stay out of errors because they may be secrets.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and (fault := unknown_key_fault(given, cls.known_keys())):
            raise ValueError(fault)
        return given

    @classmethod
    def known_keys(cls) -> list[str]:
        """As the file spells them."""
        return [field.alias or name for name, field in cls.model_fields.items()]


def unknown_key_fault(keys: Iterable[str], known: Collection[str]) -> str | None:
    for key in keys:
        if key not in known:
            return f"unknown key {key!r}.{suggestion(key, known)} Known keys: {', '.join(known)}"
    return None


def refuse_unknown_classes(named: Iterable[str], classes: Collection[str], setting: str) -> None:
    for name in named:
        if name not in classes:
            raise ValueError(
                f"{setting} names the class {name!r}, which the model does not have.{suggestion(name, classes)} "
                f"Classes: {listing(classes)}"
            )


def _beside_configuration(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / with_home(path)


def _here_or_on_s3(path: Path, info: ValidationInfo) -> Path:
    if fault := address_fault(path):
        raise ValueError(fault)
    return path if is_on_s3(path) else _beside_configuration(path, info)


def _on_this_machine(path: Path, info: ValidationInfo) -> Path:
    if is_on_s3(path):
        raise ValueError("this must be a path on this machine. Only a source's `file` can be on S3")
    return _here_or_on_s3(path, info)


def _known_zone(name: str) -> str:
    if name not in zone_names():
        hint = suggestion(name, zone_names())
        raise ValueError(f"unknown time zone {name!r}.{hint} Use an IANA name such as 'Europe/Berlin'")
    return name


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


RelativePath = Annotated[Path, AfterValidator(_on_this_machine)]
Place = Annotated[Path, AfterValidator(_here_or_on_s3)]
Zone = Annotated[str, AfterValidator(_known_zone)]
# A value from the data (a class, a version), which TOML lets people write as a number or a boolean too.
Value = Annotated[str, BeforeValidator(_as_text)]
Values = Annotated[tuple[Value, ...], BeforeValidator(as_list)]
LONGEST_WINDOW_DAYS = 366
WindowDays = Annotated[int, Field(ge=1, le=LONGEST_WINDOW_DAYS)]
Columns = Annotated[tuple[str, ...], BeforeValidator(as_list)]
