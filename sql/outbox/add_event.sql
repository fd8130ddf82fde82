-- Appends an event, unless the store has it already. Each monitor numbers its own, since they add them side by side.
INSERT INTO internal.events
SELECT coalesce(max(position) FILTER (monitor = $4), 0) + 1, $1, $2, $3, $4, $5, $6, $7, $8, false, $9, $10
FROM internal.events
HAVING count(*) FILTER (event_id = $1) = 0
