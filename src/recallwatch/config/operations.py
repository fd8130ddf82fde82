"""Settings for running in production."""

from pydantic import Field, SecretStr

from recallwatch.config.base import RelativePath, Section, Zone
from recallwatch.config.channels import AnyChannel
from recallwatch.config.secrets import VariableName, WebAddress, WithSecrets


class Schedule(Section):
    cron: str = "0 6 * * *"
    timezone: Zone | None = None


class OperationSettings(WithSecrets):
    channels: dict[str, AnyChannel] = Field(default_factory=dict)
    schedule: Schedule = Field(default_factory=Schedule)
    heartbeat_url: SecretStr | None = None
    heartbeat_url_env: VariableName | None = None
    report: RelativePath | None = None
    prometheus_file: RelativePath | None = None
    publish_env: VariableName | None = None
    report_url: WebAddress | None = None
