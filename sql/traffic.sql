-- One row per day, slice and class of a monitor: the sums that need no labels. See signals/traffic.py.
WITH slice_days AS (
    SELECT day, segment, segment_value, sum(n) AS n FROM internal.bins
    WHERE monitor = $monitor AND day BETWEEN $first AND $last AND segment IS NOT NULL
    GROUP BY ALL
), shares AS (
    SELECT *, n / sum(n) OVER (PARTITION BY day, segment) AS share FROM slice_days
), watched AS (
    -- Slices that are too small ever to be judged are not read.
    SELECT segment, segment_value FROM shares GROUP BY ALL HAVING max(share) >= $least_share AND sum(n) >= $least_rows
    UNION ALL SELECT NULL, NULL
), cells AS (
    -- Labels are summed away before anything is divided: the weight left to unlabelled rows may be negative.
    SELECT day, t.segment, t.segment_value, class, bin, flagged, sum(n) AS n,
           coalesce(sum(score_sum) / nullif(sum(weight), 0), 0) AS score, bin >= 0 AND sum(weight) > 0 AS is_scored
    FROM internal.bins AS t SEMI JOIN watched AS w
        ON t.segment IS NOT DISTINCT FROM w.segment AND t.segment_value IS NOT DISTINCT FROM w.segment_value
    WHERE monitor = $monitor AND day BETWEEN $first AND $last
        AND ($classes_by_slice OR t.segment IS NULL OR class IS NULL)
        AND (bin >= 0 OR NOT $is_detector)  -- a missed box is known only from its label
    GROUP BY day, t.segment, t.segment_value, class, bin, flagged
)
SELECT day, segment, segment_value, class,
       sum(n)::DOUBLE AS "rows",
       sum(if(flagged >= 0, n, 0))::DOUBLE AS decided,
       sum(if(flagged = 1, n, 0))::DOUBLE AS flagged,
       sum(if(is_scored, n, 0))::DOUBLE AS scored,
       sum(if(is_scored, n * score, 0)) AS score_sum,
       sum(if(is_scored, n * score * (1 - score), 0)) AS uncertainty_sum
FROM cells GROUP BY ALL
