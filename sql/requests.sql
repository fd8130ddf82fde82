-- One row per silence, unsilence or accept of a monitor, oldest first, in the order of the fields of a Request.
SELECT monitor, action, first_day, last_day, reason, configured_reference, epoch(made_at), request_id, as_of, incident_id
FROM internal.requests
WHERE monitor = ?
ORDER BY made_at
