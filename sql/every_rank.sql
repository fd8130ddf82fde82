-- The rows of `ranks`, and once more under no slice those that are the day's overall ranks too.
SELECT * FROM internal.ranks
UNION ALL
SELECT * REPLACE (NULL::VARCHAR AS segment, NULL::VARCHAR AS segment_value) FROM internal.ranks WHERE is_also_overall
