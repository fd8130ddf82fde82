-- The outbox has a row per event and destination: a channel, or one recipient of a mail channel. channels/routing.py
-- says what an address is. Rows from before have none, and the next run gives them their channel's.
CREATE TABLE internal.outbox_by_destination (
    notification_id VARCHAR NOT NULL,
    position BIGINT NOT NULL,  -- the order of delivery
    event_id VARCHAR NOT NULL,
    channel VARCHAR NOT NULL,
    address VARCHAR NOT NULL,
    recipient VARCHAR NOT NULL,
    status VARCHAR NOT NULL,   -- pending, delivered, discarded or withdrawn
    attempts INTEGER NOT NULL,
    refusals INTEGER NOT NULL,
    last_attempt_at TIMESTAMPTZ,
    not_before TIMESTAMPTZ,
    error VARCHAR
);
INSERT INTO internal.outbox_by_destination BY NAME
SELECT outbox.*, event_id || ' ' || channel AS notification_id, position, '' AS address, '' AS recipient
FROM internal.outbox JOIN internal.events USING (event_id);
DROP VIEW deliveries;
DROP TABLE internal.outbox;
CREATE TABLE internal.outbox AS FROM internal.outbox_by_destination;
DROP TABLE internal.outbox_by_destination;

-- One row per event and channel. A mail is pending until every recipient has it.
CREATE VIEW deliveries AS
WITH by_channel AS (
    SELECT
        event_id, channel,
        CASE WHEN bool_or(status = 'pending') THEN 'pending'
             WHEN bool_or(status = 'delivered') THEN 'delivered'
             ELSE 'discarded' END AS status,
        max(attempts) AS attempts, max(last_attempt_at) AS last_attempt_at,
        string_agg(DISTINCT error, '; ' ORDER BY error) AS error
    FROM internal.outbox
    GROUP BY event_id, channel
)
SELECT
    e.monitor, o.channel, e.event_id, e.event, e.incident_id, e.severity, e.summary, o.status, o.attempts,
    e.queued_at, o.last_attempt_at,
    CASE WHEN o.status = 'delivered' THEN o.last_attempt_at END AS delivered_at,
    o.error, e.position
FROM by_channel AS o
JOIN internal.events AS e USING (event_id);
