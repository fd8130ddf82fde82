-- One row per slice of a segment and day on which it has predictions. Days are counted from the monitor's first, $2.
SELECT DISTINCT segment_value, (day - $2)::INTEGER AS day
FROM internal.bins
WHERE monitor = $1 AND day >= $2 AND segment = $3
