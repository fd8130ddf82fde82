-- One row per version: the sampled ids that it scored, and those that another version scored too.
SELECT version, count(*), count(*) FILTER (is_shared)
FROM (
    SELECT version, count(*) OVER (PARTITION BY {identity}) > 1 AS is_shared
    FROM (SELECT DISTINCT {identity}, version FROM id_days)
)
GROUP BY ALL
ORDER BY ALL
