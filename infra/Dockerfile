# From the project's root: docker build -f infra/Dockerfile -t recallwatch .
FROM python:3.11-slim AS build
WORKDIR /build
COPY pyproject.toml README.md ./
COPY infra/hatch_build.py infra/constraints.txt infra/
COPY src src
COPY flows flows
COPY tasks tasks
COPY sql sql
RUN python -m venv /opt/recallwatch \
    && /opt/recallwatch/bin/pip install --no-cache-dir --constraint infra/constraints.txt ".[delta,iceberg,postgresql]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home recallwatch \
    && install -d -o recallwatch -g recallwatch /data /var/lib/prefect
COPY --from=build /opt/recallwatch /opt/recallwatch
# PREFECT_HOME is under /tmp so that the image also works with --user, as the owner of a mounted folder.
ENV PATH=/opt/recallwatch/bin:$PATH \
    PREFECT_HOME=/tmp/prefect \
    PYTHONUNBUFFERED=1
USER 10001
# Mount the folder that holds recallwatch.toml here. The store is replaced on each run, so mount its folder, not the file.
WORKDIR /data
ENTRYPOINT ["recallwatch"]
CMD ["serve"]
