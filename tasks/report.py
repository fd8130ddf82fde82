"""What is made from the published store: the report, the Prometheus file and the copy for dashboards."""

from pathlib import Path

from recallwatch.config import Config
from recallwatch.tasks.step import step


@step()
def write_report(config: Config, out: Path) -> None:
    from recallwatch.report.monitoring import write_monitoring_page  # most runs write no report

    write_monitoring_page(config, out)


@step()
def write_export(config: Config, out: Path) -> None:
    from recallwatch.report.prometheus import write_prometheus_file

    write_prometheus_file(config, out)


@step()
def publish_views(config: Config, variable: str) -> None:
    from recallwatch.store.files import read_store
    from recallwatch.store.publishing import publish

    with read_store(config.store) as store:
        publish(store, variable)
