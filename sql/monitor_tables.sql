-- One row per table whose rows each belong to a monitor, with whether they also belong to a day.
SELECT table_name, bool_or(column_name = 'day')
FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
WHERE database_name = 'store' AND schema_name = 'internal'
GROUP BY ALL
HAVING bool_or(column_name = 'monitor')
