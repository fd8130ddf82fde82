"""A database's address. It holds a password, so it comes from the environment and is never shown."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from recallwatch.config.secrets import variable_value
from recallwatch.errors import InputError

_URL = re.compile(r"([a-z][a-z\d]*)(\+[\w+]+)?://(.*)", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?i)[?&;][\w.]*(?:pass|pwd|token|secret|key)[\w.]*=([^&;]*)")


@dataclass(frozen=True)
class Address:
    variable: str
    driver: str
    url: str = field(repr=False)

    @classmethod
    def from_variable(cls, variable: str, setting: str) -> "Address":
        url = variable_value(variable, setting)
        if not (parts := _URL.fullmatch(url)):
            raise InputError(
                f"The variable {variable} holds no address. Write it as postgresql://user:password@host/name."
            )
        scheme, _, rest = parts.groups()
        if scheme not in ("postgres", "postgresql"):
            return cls(variable, "flightsql" if scheme == "grpc" else scheme, url)
        # The driver would take part of such a password for the host, and name it in its error.
        user = rest.rpartition("@")[0]
        if re.search("[@/]", user) and not re.search(r"/[^@]*\?\w+=[^@]*$", user):
            raise InputError(
                f"The address in {variable} has @ or / in its user or password. Write them as %40 and %2F."
            )
        return cls(variable, "postgresql", f"postgresql://{rest}")  # SQLAlchemy's +psycopg means nothing here

    @property
    def _secrets(self) -> list[str]:
        password = self.url.partition("://")[2].rpartition("@")[0].partition(":")[2]
        written = [self.url, password, *_SECRET_OPTION.findall(self.url), os.environ.get("PGPASSWORD", "")]
        return sorted({*written, *map(unquote, written)} - {""}, key=len, reverse=True)

    def without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text
