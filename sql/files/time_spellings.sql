-- One row per way in which a column's times are written.
SELECT DISTINCT CASE
    WHEN {value} SIMILAR TO '{local}' THEN 'TIMESTAMP'
    WHEN {value} SIMILAR TO '{zoned}' THEN 'TIMESTAMPTZ'
    WHEN {value} SIMILAR TO '{date}' THEN 'DATE'
    WHEN {value} SIMILAR TO '{number}' THEN 'number'
    WHEN {value} = '' OR {is_missing} THEN NULL
    ELSE 'spelled'
END
FROM part
WHERE {value} IS NOT NULL
