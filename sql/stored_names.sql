-- One row per slice of a monitor's stored days, and one with no segment per class. It stays unless all its days are replaced.
SELECT segment, if(segment IS NULL, actual, segment_value) AS name,
       bool_or(day NOT IN (SELECT day FROM internal.profile WHERE monitor = $1 AND kept IS NULL AND {replaced})) AS stays
FROM internal.confusion
WHERE monitor = $1 AND name IS NOT NULL
GROUP BY ALL
