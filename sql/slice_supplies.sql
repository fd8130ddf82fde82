-- One row per day and larger slice, and one per day and segment as a whole: how many predictions and labels it has.
WITH slices AS (
    SELECT day, segment, segment_value, sum(n) AS n,
           coalesce(sum(n) FILTER (actual IS NOT NULL AND actual IS DISTINCT FROM $implied_class), 0) AS labels
    FROM internal.confusion
    WHERE monitor = $monitor AND day BETWEEN $first AND $last AND list_contains($segments, segment)
    GROUP BY ALL
), segments AS (
    SELECT day, segment, sum(n) AS n, sum(labels) AS labels,
           coalesce(sum(n) FILTER (segment_value IS NOT NULL), 0) AS n_with_a_value
    FROM slices GROUP BY ALL
), larger AS (
    SELECT DISTINCT segment, segment_value
    FROM slices JOIN segments USING (day, segment)
    WHERE segment_value IS NOT NULL
      AND slices.n >= least(greatest($large_share * segments.n, $large_rows), greatest($busy_share * segments.n, $busy_rows))
)
SELECT day, segment, segment_value, n::DOUBLE AS n, labels::DOUBLE AS labels, NULL::DOUBLE AS n_with_a_value
FROM slices SEMI JOIN larger USING (segment, segment_value)
UNION ALL
SELECT day, segment, NULL, n, labels, n_with_a_value FROM segments
