-- One row per day, class and slice of the table `watched`, of monitor $1: the sums that need no labels.
-- $2 says whether classes are kept apart within a slice, and $3 whether it is a detector. See signals/traffic.py.
WITH cells AS (
    -- Labels are summed away before anything is divided: the weight left to unlabelled rows may be negative.
    SELECT day, t.segment, t.segment_value, class, bin, flagged, sum(n) AS n,
           coalesce(sum(score_sum) / nullif(sum(weight), 0), 0) AS score, bin >= 0 AND sum(weight) > 0 AS is_scored
    FROM internal.bins AS t SEMI JOIN watched AS w
        ON t.segment IS NOT DISTINCT FROM w.segment AND t.segment_value IS NOT DISTINCT FROM w.segment_value
    WHERE monitor = $1 AND {days}
        AND ($2 OR t.segment IS NULL OR class IS NULL)
        AND (bin >= 0 OR NOT $3)  -- a missed box is known only from its label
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
