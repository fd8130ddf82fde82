"""Whose certificates are trusted."""

import os
import ssl
from functools import cache

import certifi

from recallwatch.channels.notification import DeliveryError


def trust() -> ssl.SSLContext:
    """The public authorities, and besides them the system's, or those of SSL_CERT_FILE and SSL_CERT_DIR."""
    private = os.environ.get("SSL_CERT_FILE") or None
    try:
        return _trust(private, os.environ.get("SSL_CERT_DIR"))
    except OSError as error:
        raise DeliveryError(f"SSL_CERT_FILE names {private}, which cannot be read as certificates: {error}") from None


@cache  # loading certificates costs more than a request
def _trust(private_file: str | None, private_folder: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certifi.where())
    if private_file or private_folder:
        context.load_verify_locations(private_file, private_folder)
    else:
        context.load_default_certs()
    return context
