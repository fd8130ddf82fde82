-- One row per day, row of the table `units` and score bin, over all predictions. Days are counted from the monitor's first, $2.
SELECT (day - $2)::INTEGER AS day, unit, bin, sum(weight) AS weight, sum(score_sum) AS score_sum
FROM internal.bins AS t JOIN units AS u ON {same_unit}
WHERE monitor = $1 AND day BETWEEN $3 AND $4 AND bin >= 0
GROUP BY ALL
HAVING sum(weight) > 1e-9
