-- One row per window that ends from `first` to `last`, slice and class, from the tables `units` and `curves`.
INSERT INTO internal.estimates
WITH cells AS (
    -- Labels are summed away before the mean score is taken, so that they have no say.
    SELECT day, unit, bin, flagged, sum(weight) AS weight,
           least(greatest(sum(score_sum) / sum(weight), 1e-7), 1 - 1e-7) AS score
    FROM internal.bins AS t JOIN units AS u ON {same_unit}
    WHERE monitor = {monitor} AND day BETWEEN '{read_from}' AND '{last}' AND weight > 0
    GROUP BY ALL
), expected AS (
    SELECT day, unit, flagged, if(slope IS NOT NULL, weight, NULL) AS rows,
           weight / (1 + exp(-"offset" - slope * ln(score / (1 - score)))) AS positives
    FROM cells LEFT JOIN curves USING (unit, bin)
), daily AS (
    SELECT day, unit, sum(positives * flagged) FILTER (flagged >= 0) AS hits,
           sum(positives) FILTER (flagged >= 0) AS positives, sum(rows) FILTER (flagged = 1) AS flagged
    FROM expected GROUP BY ALL
), windows AS (
    SELECT day + lag::INTEGER AS ends_on, window_days, unit, bool_or(lag = 0) AS is_own_day,
           if({sees_misses}, sum(hits) / nullif(sum(positives), 0), NULL) AS recall,
           sum(hits) / sum(flagged) AS "precision"
    FROM daily, (SELECT window_days, unnest(range(window_days)) AS lag FROM unnest({windows}) AS w(window_days))
    WHERE ends_on BETWEEN '{first}' AND '{last}'
    GROUP BY ALL
)
SELECT {monitor}, ends_on, window_days, segment, segment_value, class, is_own_day,
       -- A multiclass headline is the macro average, as for recall and precision themselves.
       if(class IS NULL AND count(class) OVER slice > 0, avg(recall) FILTER (class IS NOT NULL) OVER slice, recall),
       if(class IS NULL AND count(class) OVER slice > 0, avg("precision") FILTER (class IS NOT NULL) OVER slice, "precision")
FROM windows JOIN units USING (unit)
WINDOW slice AS (PARTITION BY ends_on, window_days, segment, segment_value)
