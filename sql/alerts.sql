-- One row per alert of the monitors in a list, oldest first. The second parameter leaves out the resolved ones.
SELECT * EXCLUDE (details, position)
FROM internal.alerts
WHERE list_contains(?, monitor) AND (resolved_on IS NULL OR NOT ?)
ORDER BY opened_on, monitor, position
