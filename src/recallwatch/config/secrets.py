"""Settings that are secrets: each is given as `<key>`, or as `<key>_env`, the name of an environment variable."""

import os
import re
from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from recallwatch.config.base import Section
from recallwatch.errors import InputError

# Long runs of letters and digits are keys pasted into the wrong setting, which a message must not repeat.
_VARIABLE_NAME = re.compile(r"(?![A-Za-z0-9]{32})[A-Za-z_][A-Za-z0-9_]*")


def _variable_name(name: str) -> str:
    if not _VARIABLE_NAME.fullmatch(name):
        raise ValueError("this takes the name of an environment variable, such as ONCALL_URL, and not its value")
    return name


def variable_value(variable: str, setting: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise InputError(f"{setting} names the variable {variable}, which is not set. Set it where recallwatch runs.")


def is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return reachable and parts.scheme in ("http", "https") and text.isprintable() and " " not in text


def _web_address(text: str) -> str:
    if not is_web_address(text):
        raise ValueError("this is not a web address. Write it as https://host/path")
    return text


VariableName = Annotated[str, AfterValidator(_variable_name)]
WebAddress = Annotated[str, AfterValidator(_web_address)]


class WithSecrets(Section):
    """Variables are read when a secret is used, so commands that send nothing work without them."""

    required_secrets: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def secret_keys(cls) -> list[str]:
        return [name for name in cls.model_fields if f"{name}_env" in cls.model_fields]

    def fault_in(self, key: str, value: str) -> str | None:
        """What is wrong with a secret's value, in words that do not repeat it."""
        if key.endswith("url") and not is_web_address(value):
            return "is not a web address. Write it as https://host/path"
        return None

    @model_validator(mode="after")
    def _each_secret_has_one_form(self) -> Self:
        for key in self.secret_keys():
            literal, variable = getattr(self, key), getattr(self, f"{key}_env")
            if literal is not None and variable is not None:
                raise ValueError(f"{key} and {key}_env are set together. Keep one of them")
            if literal is None and variable is None and key in self.required_secrets:
                raise ValueError(f"{key} is required. Set {key}_env to the name of a variable that holds it, or {key}")
            if literal is not None and (fault := self.fault_in(key, literal.get_secret_value().strip())):
                raise ValueError(f"{key} {fault}")
        return self

    def secret(self, key: str) -> str:
        """The value, or "" for an optional secret that is not configured."""
        literal, variable = getattr(self, key), getattr(self, f"{key}_env")
        if variable is None:
            return "" if literal is None else str(literal.get_secret_value().strip())
        value = variable_value(variable, f"{key}_env")
        if fault := self.fault_in(key, value):
            raise InputError(f"The variable {variable} ({key}_env) {fault}.")
        return value

    def secrets(self) -> list[str]:
        """Every configured secret's value. Raises for one that is missing or malformed."""
        return [value for key in self.secret_keys() if (value := self.secret(key))]
