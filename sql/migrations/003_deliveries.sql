-- One row per event, whether or not a channel wants it. `position` is the order of delivery.
CREATE TABLE internal.events (
    position BIGINT NOT NULL,
    event_id VARCHAR NOT NULL,
    event VARCHAR NOT NULL,
    incident_id VARCHAR NOT NULL,
    monitor VARCHAR NOT NULL,
    severity VARCHAR NOT NULL,
    summary VARCHAR NOT NULL,
    alerts VARCHAR NOT NULL,  -- JSON
    queued_at TIMESTAMPTZ NOT NULL,
    is_new BOOLEAN NOT NULL   -- no run has yet reached its delivery step with this event
);

-- One row per event and channel.
CREATE TABLE internal.outbox (
    event_id VARCHAR NOT NULL,
    channel VARCHAR NOT NULL,
    status VARCHAR NOT NULL,  -- pending, delivered or discarded
    attempts INTEGER NOT NULL DEFAULT 0,
    refusals INTEGER NOT NULL DEFAULT 0,  -- runs in which the channel objected to this very message
    last_attempt_at TIMESTAMPTZ,
    not_before TIMESTAMPTZ,   -- from a Retry-After too long to wait for
    error VARCHAR
);

-- One row per event and channel.
CREATE VIEW deliveries AS
SELECT
    e.monitor, o.channel, e.event_id, e.event, e.incident_id, e.severity, e.summary, o.status, o.attempts,
    e.queued_at, o.last_attempt_at,
    CASE WHEN o.status = 'delivered' THEN o.last_attempt_at END AS delivered_at,
    o.error, e.position
FROM internal.outbox AS o
JOIN internal.events AS e USING (event_id);
