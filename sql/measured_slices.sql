-- One row: how many pairs of slice and class, and how many classes, have rows on these days, and the last such day.
SELECT count(*), count(DISTINCT class), max(last)
FROM (
    SELECT segment, segment_value, class, max(day) AS last
    FROM internal.bins WHERE monitor = $1 AND day BETWEEN $2 AND $3 GROUP BY ALL
)
