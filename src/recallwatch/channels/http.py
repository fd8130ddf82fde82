"""One HTTP request, with its outcome sorted into what a retry can and cannot cure."""

import json
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from recallwatch.channels.notification import DeliveryError, MessageRefused, TryAgain
from recallwatch.channels.tls import trust

_PASSING = (408, 429)
_ABOUT_THE_MESSAGE = (400, 413, 422)
_LONGEST_RETRY_AFTER_SECONDS = 86_400.0


def encode(payload: object) -> bytes:
    return json.dumps(payload, allow_nan=False).encode()


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def post(url: str, content: bytes, timeout: float, headers: dict[str, str] | None = None) -> None:
    request("POST", url, timeout, content, headers)


def request(
    method: str,
    url: str,
    timeout: float,
    content: bytes | None = None,
    headers: dict[str, str] | None = None,
    *,
    read: bool = False,
) -> bytes:
    """Sends JSON, and returns the answer if asked to `read` it.

    Redirects are not followed: they would hand the message to a host that nobody configured.
    """
    headers = (
        {"User-Agent": "recallwatch"} | ({"Content-Type": "application/json"} if content else {}) | (headers or {})
    )
    try:
        with httpx.stream(method, url, content=content, headers=headers, timeout=timeout, verify=trust()) as response:
            if not response.is_success:
                raise _failure(response)
            return response.read() if read else b""
    except httpx.TimeoutException:
        raise TryAgain(f"no answer within {timeout:g} seconds") from None
    except httpx.RequestError as error:
        raise TryAgain(f"network error: {str(error) or type(error).__name__}") from None


def fault_of(status: int) -> type[DeliveryError]:
    if status in _PASSING or status >= 500:
        return TryAgain
    return MessageRefused if status in _ABOUT_THE_MESSAGE else DeliveryError


def _failure(response: httpx.Response) -> DeliveryError:
    status = response.status_code
    reason = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if fault_of(status) is TryAgain:
        return TryAgain(reason, _retry_after(response.headers.get("Retry-After", "")))
    if response.is_redirect:
        return DeliveryError(f"{reason}. Set the channel's url to the address that it redirects to")
    said = next(response.iter_text(), "").strip()
    if said and not said.startswith("<"):  # an HTML error page says nothing that the status does not
        reason += f": {said}"
    return fault_of(status)(reason)


def _retry_after(header: str) -> float:
    """The header holds seconds or a date."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return 0.0
    return min(seconds, _LONGEST_RETRY_AFTER_SECONDS) if seconds > 0 else 0.0
