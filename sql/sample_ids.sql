-- One row per sampled id, day and version.
CREATE OR REPLACE TEMP TABLE id_days AS
SELECT {key} AS key, {day}::DATE AS day, {version}::VARCHAR AS version, count(*) AS n
FROM {relation}
WHERE {sampled}
GROUP BY 1, 2, 3
