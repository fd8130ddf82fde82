-- One row per top-level key of any record.
SELECT DISTINCT unnest(keys)
FROM (SELECT DISTINCT CASE WHEN json ^@ '{{' THEN json_keys(json) ELSE error('not an object') END AS keys FROM {source})
ORDER BY 1
LIMIT {limit}
