# RECALLWATCH_DIR=/srv/recallwatch RECALLWATCH_USER=$(id -u):$(id -g) docker compose -f infra/compose.yaml up -d --build
# That folder holds recallwatch.toml, the store and, if the channels need variables, recallwatch.env.
name: recallwatch

x-common: &common
  build:
    context: ..
    dockerfile: infra/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  prefect:
    <<: *common
    entrypoint: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_HOME: /var/lib/prefect
      PREFECT_UI_STATIC_DIRECTORY: /var/lib/prefect/ui
      PREFECT_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      DO_NOT_TRACK: "1"
    ports: ["127.0.0.1:4200:4200"]  # the server has no login
    volumes: ["prefect:/var/lib/prefect"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 10s
      start_period: 90s

  recallwatch:
    <<: *common
    command: [serve]
    user: ${RECALLWATCH_USER:-10001}
    environment:
      PREFECT_API_URL: http://prefect:4200/api
    env_file:
      - path: ${RECALLWATCH_DIR:?set it to the folder that holds recallwatch.toml}/recallwatch.env
        required: false
    volumes: ["${RECALLWATCH_DIR:?set it to the folder that holds recallwatch.toml}:/data"]
    stop_grace_period: 40s
    depends_on:
      prefect:
        condition: service_healthy

volumes:
  prefect:
