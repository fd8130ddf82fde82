-- One row per day, decision and unit of the table `units`: all predictions, whatever their labels.
-- An abstention flags nothing.
SELECT unit, (day - $origin)::INTEGER AS day, greatest(flagged, 0) AS flagged,
       sum(n)::DOUBLE AS n, sum(weight) AS weight, sum(weight_sq) AS weight_sq
FROM internal.bins AS t JOIN units AS u ON {same_unit}
WHERE monitor = $monitor AND day BETWEEN $first AND $last
GROUP BY 1, 2, 3
