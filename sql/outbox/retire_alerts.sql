-- Closes a monitor's open alerts on the last day that it was judged. One row per alert closed.
UPDATE internal.alerts
SET resolution = 'retired',
    resolved_on = greatest(opened_on, (SELECT max(as_of) FROM internal.runs WHERE monitor = $1 AND status = 'ok'))
WHERE monitor = $1 AND resolved_on IS NULL
RETURNING alert_id
