# Runs recallwatch on a work pool whose workers have it installed, with the channels' variables in their environment:
#   prefect work-pool create recallwatch --type process
#   RECALLWATCH_CONFIG=/srv/recallwatch/recallwatch.toml prefect --no-prompt deploy --all --prefect-file infra/prefect.yaml
#   prefect worker start --pool recallwatch
name: recallwatch
pull: []

deployments:
  - name: daily
    entrypoint: recallwatch.flows:daily
    parameters:
      config: "{{ $RECALLWATCH_CONFIG }}"  # an absolute path on the worker
    concurrency_limit: 1
    schedules:
      - cron: "0 6 * * *"
        timezone: UTC
    work_pool:
      name: recallwatch
