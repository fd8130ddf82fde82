-- One row per table or view of the source database, those of its main schema first. Only a view has a definition.
SELECT * FROM (
    SELECT database_name, schema_name, table_name AS name, NULL AS definition FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal
)
WHERE database_name = current_database()
ORDER BY schema_name <> 'main', schema_name, name
