-- One row per incident of monitor $1 that opened after day $2 and has ended, and that no run of this store announced.
SELECT incident_id, resolved_on, message
FROM incidents
ANTI JOIN internal.events USING (monitor, incident_id)
WHERE monitor = $1 AND opened_on > $2 AND resolved_on IS NOT NULL
ORDER BY opened_on, incident_id
