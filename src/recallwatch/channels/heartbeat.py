"""Telling a dead man's switch that a run went well."""

import logging
import time

from recallwatch.channels import http
from recallwatch.channels.notification import DeliveryError, TryAgain
from recallwatch.channels.secrecy import library_logs_muted, safe_to_show
from recallwatch.config import Config
from recallwatch.errors import InputError

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10.0
PAUSES_SECONDS = (0.0, 1.0, 2.0)


def beat(config: Config) -> None:
    """A missed beat does not fail the run: noticing it is the other side's whole job."""
    try:
        url = config.secret("heartbeat_url")
    except InputError as error:
        log.warning("No heartbeat was sent: %s", error)
        return
    for pause in PAUSES_SECONDS:
        time.sleep(pause)
        try:
            with library_logs_muted():
                http.request("GET", url, TIMEOUT_SECONDS)
            return
        except Exception as error:  # a traceback could show the URL
            reason = str(error) if isinstance(error, DeliveryError) else type(error).__name__
            if not isinstance(error, TryAgain):
                break
    log.warning("The heartbeat was not received: %s", safe_to_show(reason, [url]))
