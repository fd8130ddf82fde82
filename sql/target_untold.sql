-- The windows of one length and unit of the table `units` whose labels cannot tell a metric.
SELECT unit, (day - $origin)::INTEGER AS day
FROM internal.metrics AS t JOIN units AS u ON {same_unit}
WHERE monitor = $monitor AND day BETWEEN $first AND $last AND window_days = $length
    AND label_basis = 'incomplete' AND {metric} IS NULL
