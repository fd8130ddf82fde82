-- One row per slice of monitor $1 that is large enough to be judged on some day from $2 to $3: with a share of $4 on
-- one day, and $5 rows in all. The first row is the whole.
WITH slice_days AS (
    SELECT day, segment, segment_value, sum(n) AS n FROM internal.bins
    WHERE monitor = $1 AND day BETWEEN $2 AND $3 AND segment IS NOT NULL
    GROUP BY ALL
), shares AS (
    SELECT *, n / sum(n) OVER (PARTITION BY day, segment) AS share FROM slice_days
)
SELECT segment, segment_value FROM shares GROUP BY ALL HAVING max(share) >= $4 AND sum(n) >= $5
UNION ALL SELECT NULL, NULL
ORDER BY ALL NULLS FIRST
