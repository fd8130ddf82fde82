-- One row per event and destination, in the order of delivery.
SELECT outbox.*, events.* EXCLUDE (event_id, position)
FROM internal.outbox JOIN internal.events USING (event_id)
ORDER BY outbox.position
