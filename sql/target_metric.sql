-- One row per window of one length and unit of the table `units`: a stored metric.
SELECT unit, (day - $origin)::INTEGER AS day, {metric}::DOUBLE AS value
FROM internal.metrics AS t JOIN units AS u ON {same_unit}
WHERE monitor = $monitor AND day BETWEEN $first AND $last AND window_days = $length
