-- One row per day and `unit` of the table `units`: the positives that the table `curves` expects of its predictions.
-- Of monitor $1, from day $2 to day $3.
WITH cells AS (
    -- Labels are summed away before the mean score is taken, so that they have no say.
    -- The score is kept off 0 and 1, whose log odds are infinite.
    SELECT day, unit, bin, flagged, sum(weight) AS weight,
           least(greatest(sum(score_sum) / sum(weight), 1e-7), 1 - 1e-7) AS score
    FROM internal.bins AS t JOIN units AS u ON {same_unit}
    WHERE monitor = $1 AND day BETWEEN $2 AND $3
    GROUP BY ALL
    HAVING sum(t.weight) > 0
), expected AS (
    SELECT day, unit, flagged, if(slope IS NOT NULL, weight, NULL) AS weight_on_curve,
           weight / (1 + exp(-"offset" - slope * ln(score / (1 - score)))) AS positives
    FROM cells LEFT JOIN curves USING (unit, bin)
)
SELECT day, unit,
       sum(positives) FILTER (flagged = 1) AS hits,
       sum(positives) AS positives,
       sum(weight_on_curve) FILTER (flagged = 1) AS flagged
FROM expected
GROUP BY ALL
