-- One row: the sampled ids, those on several days, their rows, and their days.
SELECT count(*), count(*) FILTER (days > 1), sum(n), sum(days)
FROM (SELECT count(*) AS days, sum(n) AS n FROM id_days GROUP BY key, version)
