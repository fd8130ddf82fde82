-- One row per file and named column. A nested field of the same name is left out, unless it too holds times.
SELECT file_name, name, duckdb_type, type = 'INT96' AS is_int96
FROM parquet_schema({files})
WHERE lower(name) IN ({columns}) AND (duckdb_type LIKE 'TIMESTAMP%' OR duckdb_type = 'DATE')
