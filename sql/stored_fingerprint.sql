-- One row that changes whenever any of a monitor's stored figures do, and with no version of DuckDB.
SELECT md5(string_agg(concat_ws(' ', day, content, settings), ',' ORDER BY day)),
       (SELECT count(*) FROM restatements WHERE monitor = $1)
FROM internal.profile
WHERE monitor = $1
