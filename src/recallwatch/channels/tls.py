"""Whose certificates are trusted: the public authorities always, and a private one besides them."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import certifi


def trust() -> ssl.SSLContext:
    return _trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache  # loading certificates costs more than a request
def _trust(*_variables: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certifi.where())
    context.load_default_certs()  # those that the variables name, or else the system's
    return context


@contextmanager
def trust_as_file() -> Iterator[str | None]:
    """For a library that takes one file of authorities. None if there is no private one."""
    named = (Path(os.environ.get(variable, "")) for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"))
    if not (private := [path for path in named if path.is_file()]):
        yield None
        return
    with NamedTemporaryFile(suffix=".pem") as bundle:
        bundle.write(b"\n".join(path.read_bytes() for path in (Path(certifi.where()), *private)))
        bundle.flush()
        yield bundle.name
