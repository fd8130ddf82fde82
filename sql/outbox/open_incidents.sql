-- One row per event that opened or updated an incident or notice that is still open, each monitor's oldest first.
SELECT events.*
FROM internal.events
SEMI JOIN internal.alerts
    ON alerts.monitor = events.monitor
    AND coalesce(alerts.incident_id, alerts.alert_id) = events.incident_id
    AND alerts.resolved_on IS NULL
WHERE event <> 'resolved'
ORDER BY monitor, position
