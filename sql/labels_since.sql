-- One row: the labels of a slice and class, for the predictions from a day on.
SELECT coalesce(sum(n) FILTER (actual >= 0), 0)
FROM internal.bins
WHERE monitor = ? AND day >= ? AND (segment, segment_value, class) IS NOT DISTINCT FROM (?, ?, ?)
