-- One row per incident, oldest first, with its best explanation if it has one.
SELECT incidents.*, causes.message AS cause, causes.condition
FROM incidents
LEFT JOIN causes ON causes.monitor = incidents.monitor AND causes.incident_id = incidents.incident_id AND rank = 1
ORDER BY opened_on
