-- One row per column of each of the store's public views.
SELECT table_name, column_name, data_type
FROM duckdb_columns()
WHERE database_name = 'store' AND schema_name = 'main' AND NOT internal
ORDER BY table_name, column_index
