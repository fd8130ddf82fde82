-- One row per `unit` of the table `units`, score bin and label: monitor $1's labelled, scored rows on the chosen days.
SELECT unit, bin, actual, sum(weight) AS weight, sum(weight_sq) AS weight_sq, sum(score_sum) AS score_sum
FROM internal.bins AS t JOIN units AS u ON {same_unit}
WHERE monitor = $1 AND {on_days} AND bin >= 0 AND actual >= 0
GROUP BY ALL
ORDER BY ALL
