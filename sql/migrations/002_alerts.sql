-- Alerts, what they are judged against, and what people have said about them.

-- One signal on one slice, from the day that raised it. `subject` tells apart the alerts of one signal (which target,
-- which silent failure), and `details` is JSON that later days need in order to judge recovery.
CREATE TABLE internal.alerts (
    monitor VARCHAR NOT NULL,
    alert_id VARCHAR NOT NULL,
    incident_id VARCHAR,
    signal VARCHAR NOT NULL,
    severity VARCHAR NOT NULL,
    segment VARCHAR,
    segment_value VARCHAR,
    class VARCHAR,
    started_on DATE NOT NULL,
    opened_on DATE NOT NULL,
    resolved_on DATE,
    origin VARCHAR NOT NULL,
    reference_value DOUBLE,
    observed_value DOUBLE,
    message VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    resolution VARCHAR,
    details VARCHAR NOT NULL,
    position INTEGER NOT NULL  -- the order in which a monitor's alerts were raised, the most telling first in a day
);

CREATE VIEW alerts AS
SELECT monitor, alert_id, incident_id, signal, severity, segment, segment_value, class, started_on, opened_on,
       resolved_on, origin, reference_value, observed_value, message, subject, resolution
FROM internal.alerts;

CREATE VIEW incidents AS
SELECT monitor, incident_id, min(started_on) AS started_on, min(opened_on) AS opened_on,
       CASE WHEN count(resolved_on) = count(*) THEN max(resolved_on) END AS resolved_on, count(*) AS n_alerts,
       first(message ORDER BY position) AS message
FROM internal.alerts
WHERE incident_id IS NOT NULL
GROUP BY monitor, incident_id;

CREATE TABLE internal.reference_days (monitor VARCHAR NOT NULL, day DATE NOT NULL);
CREATE VIEW reference_days AS SELECT monitor, day FROM internal.reference_days;

-- One `silence`, `unsilence` or `accept` on one monitor. `as_of` is the day that the monitor had reached when the
-- request took effect, which is where a replay applies it.
CREATE TABLE internal.requests (
    monitor VARCHAR NOT NULL,
    request_id VARCHAR NOT NULL,
    action VARCHAR NOT NULL,
    made_at TIMESTAMPTZ NOT NULL,
    as_of DATE,
    first_day DATE,
    last_day DATE,
    reason VARCHAR,
    configured_reference VARCHAR NOT NULL
);
CREATE VIEW requests AS SELECT monitor, action, made_at, as_of, first_day, last_day, reason FROM internal.requests;

-- Recall and precision of one window, slice and class as the reference's calibration predicts them, without labels.
CREATE TABLE internal.estimates (
    monitor VARCHAR NOT NULL,
    day DATE NOT NULL,
    window_days INTEGER NOT NULL,
    segment VARCHAR,
    segment_value VARCHAR,
    class VARCHAR,
    is_own_day BOOLEAN NOT NULL,  -- the window's last day has predictions
    estimated_recall DOUBLE,
    estimated_precision DOUBLE
);

CREATE OR REPLACE VIEW metrics AS
SELECT m.*, e.estimated_recall, e.estimated_precision
FROM internal.metrics AS m
LEFT JOIN internal.estimates AS e
    ON m.monitor = e.monitor AND m.day = e.day AND m.window_days = e.window_days
    AND m.segment IS NOT DISTINCT FROM e.segment AND m.segment_value IS NOT DISTINCT FROM e.segment_value
    AND m.class IS NOT DISTINCT FROM e.class;
