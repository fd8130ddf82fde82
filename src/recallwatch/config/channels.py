"""The settings of each type of channel."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from recallwatch.config.base import as_list
from recallwatch.config.secrets import VariableName, WithSecrets
from recallwatch.errors import listing, suggestion

Severity = Literal["page", "notice"]

_ROUTING_KEY_LENGTH = 32


class Channel(WithSecrets):
    type: str
    severities: Annotated[tuple[Severity, ...], BeforeValidator(as_list), Field(min_length=1)] = ("page",)
    timeout: Annotated[float, Field(gt=0, le=300)] = 10.0
    retries: Annotated[int, Field(ge=0, le=10)] = 3
    retry_wait: Annotated[float, Field(ge=0, le=120)] = 1.0

    def places(self) -> dict[str, str]:
        """For each recipient ("" if the type has none), what says where its messages end up. May be a secret."""
        return {"": self.secret("url")}

    def json_without_secrets(self) -> str:
        return self.model_dump_json(by_alias=True, exclude=set(self.secret_keys()))


class UrlChannel(Channel):
    required_secrets = ("url",)

    url: SecretStr | None = None
    url_env: VariableName | None = None


class TokenChannel(UrlChannel):
    token: SecretStr | None = None
    token_env: VariableName | None = None

    def fault_in(self, key: str, value: str) -> str | None:
        if key == "token" and not re.fullmatch(r"[!-~]+", value):
            return "has spaces or characters that a header cannot carry. Give the bare token, without 'Bearer'"
        return super().fault_in(key, value)


class Webhook(TokenChannel):
    signing_key: SecretStr | None = None
    signing_key_env: VariableName | None = None


class PagerDuty(UrlChannel):
    required_secrets = ("routing_key",)

    routing_key: SecretStr | None = None
    routing_key_env: VariableName | None = None
    page_severity: Literal["critical", "error", "warning", "info"] = "critical"

    def places(self) -> dict[str, str]:
        return {"": self.secret("routing_key")}

    def fault_in(self, key: str, value: str) -> str | None:
        if key == "routing_key" and len(value) != _ROUTING_KEY_LENGTH:
            return (
                f"has {len(value)} characters, not {_ROUTING_KEY_LENGTH}. "
                "Use the integration key of an Events API v2 integration"
            )
        return super().fault_in(key, value)


class Slack(UrlChannel):
    pass


def _label_names(labels: dict[str, str]) -> dict[str, str]:
    for name in labels:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"Alertmanager refuses the label name {name!r}. Use letters, digits and underscores")
        if name in ("monitor", "incident_id"):
            raise ValueError(f"the label {name!r} tells incidents apart and is set for you. Remove it")
    return labels


class Alertmanager(TokenChannel):
    labels: Annotated[dict[str, str], AfterValidator(_label_names)] = Field(default_factory=dict)
    expire_days: Annotated[float, Field(gt=0, le=366)] = 8.0

    def origin(self) -> str:
        return self.secret("url").rstrip("/").removesuffix("/api/v2/alerts")

    def places(self) -> dict[str, str]:
        """An alert with other labels is another alert."""
        return {"": f"{self.origin()} {sorted(self.labels.items())}"}


def _mail_address(text: str) -> str:
    if (
        not re.fullmatch(r"[^<>@]*<[!-;=?A-~]+@[!-;=?A-~]+>|[!-+\--;=?A-~]+@[!-+\--;=?A-~]+", text)
        or not text.isprintable()
    ):
        raise ValueError(f"{text!r} is not one mail address. Write it as name@example.com, and several as a list")
    return text


def split_address(written: str) -> tuple[str, str]:
    """The name and the address in `Name <address>`, or in a bare address."""
    name, _, address = written.removesuffix(">").rpartition("<")
    return name.strip().strip('"'), address


MailAddress = Annotated[str, AfterValidator(_mail_address)]


class Email(Channel):
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    sender: MailAddress = Field(alias="from")
    to: Annotated[tuple[MailAddress, ...], BeforeValidator(as_list), Field(min_length=1)]
    username: str | None = None
    password: SecretStr | None = None
    password_env: VariableName | None = None

    def places(self) -> dict[str, str]:
        return {address: address for _, address in map(split_address, self.to)}

    def fault_in(self, key: str, value: str) -> str | None:
        return None if value.isascii() else "has characters outside ASCII, which SMTP login cannot carry. Use another"

    @model_validator(mode="after")
    def _login_is_whole_and_private(self) -> Self:
        has_password = self.password is not None or self.password_env is not None
        if has_password != (self.username is not None):
            raise ValueError("a login needs both username and password_env (or password). Set both, or neither")
        if has_password and self.security == "none" and self.host not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError('security = "none" would send the password in the clear. Use "starttls" or "tls"')
        return self


class Apprise(UrlChannel):
    def fault_in(self, key: str, value: str) -> str | None:
        return None if "://" in value else "is not an Apprise URL. Write it as service://..., as Apprise documents"


# Each type's sender is the module of that name in recallwatch.channels.
CHANNEL_TYPES: dict[str, type[Channel]] = {
    "webhook": Webhook,
    "pagerduty": PagerDuty,
    "slack": Slack,
    "alertmanager": Alertmanager,
    "email": Email,
    "apprise": Apprise,
}


def parse_channel(given: Any) -> Channel:
    if isinstance(given, Channel):
        return given
    if not isinstance(given, dict) or "type" not in given:
        raise ValueError(
            f"a channel is a table [channels.NAME] with a type. Set type to one of {listing(CHANNEL_TYPES)}"
        )
    name = str(given["type"])
    if name not in CHANNEL_TYPES:
        raise ValueError(f"unknown type {name!r}.{suggestion(name, CHANNEL_TYPES)} Types: {listing(CHANNEL_TYPES)}")
    return CHANNEL_TYPES[name].model_validate(given)


AnyChannel = Annotated[Channel, BeforeValidator(parse_channel)]
