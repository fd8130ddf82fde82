-- One row per day, decision and unit of the table `units`: all predictions, whatever their labels.
-- An abstention flags nothing. Squared amounts are not tallied here, so those of a cell are taken to be equal.
SELECT unit, (day - $origin)::INTEGER AS day, greatest(flagged, 0) AS flagged,
       sum(n)::DOUBLE AS n, coalesce(sum(if($by_amount, amount_sum, weight)), 0) AS weight,
       coalesce(sum(if($by_amount, amount_sum ** 2 / greatest(n, 1), weight_sq)), 0) AS weight_sq
FROM internal.bins AS t JOIN units AS u ON {same_unit}
WHERE monitor = $monitor AND day BETWEEN $first AND $last
GROUP BY 1, 2, 3
