# Rules over the text that each run writes, as collected by node_exporter's textfile collector. In recallwatch.toml, set
#   prometheus_file = "/var/lib/node_exporter/recallwatch.prom"
groups:
  - name: recallwatch
    rules:
      # Compares with the clock, so it fires even if the file is no longer rewritten.
      - alert: RecallwatchStale
        expr: time() - recallwatch_last_success_timestamp_seconds > 36 * 3600
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.monitor }} has had no good run for 36 hours"

      - alert: RecallwatchMissing
        expr: absent(recallwatch_last_success_timestamp_seconds)
        for: 1h
        labels:
          severity: page
        annotations:
          summary: Prometheus sees no recallwatch metrics

      - alert: RecallwatchNoPredictions
        expr: recallwatch_has_predictions == 0 unless recallwatch_last_run_failed == 1
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.monitor }} finds no predictions, so nothing is watched: see `recallwatch check`"

      - alert: RecallwatchUndelivered
        expr: recallwatch_undelivered_notifications > 0
        for: 15m
        labels:
          severity: page
        annotations:
          summary: "Channel {{ $labels.channel }} has {{ $value }} undelivered for {{ $labels.monitor }}: see `recallwatch deliveries`"

      # Remove the next two if a channel pages for the same things.
      - alert: RecallwatchRunFailed
        expr: recallwatch_last_run_failed == 1
        labels:
          severity: page
        annotations:
          summary: "The last run of {{ $labels.monitor }} failed: see `recallwatch status`"

      - alert: RecallwatchOpenPage
        expr: recallwatch_open_alerts{severity="page"} > 0 unless ignoring (severity) recallwatch_silenced == 1
        annotations:
          summary: "{{ $labels.monitor }} has {{ $value }} open: see `recallwatch alerts`"
