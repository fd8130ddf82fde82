-- One row: how many values should be times, and how many of those could not be read as one.
SELECT count(*) AS filled, count(*) FILTER (time IS NULL) AS unread, min(text) FILTER (time IS NULL) AS example
FROM (SELECT {value} AS text, {time} AS time FROM part)
WHERE CASE WHEN time IS NOT NULL THEN true ELSE NOT (text IN ('', '0') OR text ^@ '0000-00-00' OR {is_missing}) END
