"""The Prefect API that the user has configured, if any."""

import httpx


def configured_api() -> str | None:
    from prefect.settings import get_current_settings

    return get_current_settings().api.url or None


def configured_api_fault() -> str | None:
    """Why it cannot be used now."""
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    return describe_api_error(error) if error else None


def is_api_error(error: BaseException) -> bool:
    """Prefect wraps a failure of its first request in a RuntimeError."""
    return isinstance(error, httpx.HTTPError) or isinstance(error.__cause__, httpx.HTTPError)


def describe_api_error(error: BaseException) -> str:
    """Without the error's own text, which holds the URL and so perhaps a password."""
    cause = error if isinstance(error, httpx.HTTPError) else error.__cause__ or error
    what = f"HTTP {cause.response.status_code}" if isinstance(cause, httpx.HTTPStatusError) else type(cause).__name__
    return (
        f"Cannot reach the Prefect API that PREFECT_API_URL or the Prefect profile names ({what}). "
        "Start its server, or unset PREFECT_API_URL to do without it."
    )
