-- One row per table or view that the user may read. It goes by its own name if the search path finds it so.
SELECT CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE s.nspname || '.' || c.relname END AS name,
       s.nspname::text AS schema,
       c.relname::text AS "table",
       c.relkind IN ('r', 'm') AS has_pages
FROM pg_class c JOIN pg_namespace s ON s.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND s.nspname <> 'information_schema' AND s.nspname !~ '^pg_'
  AND has_schema_privilege(s.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
ORDER BY NOT pg_table_is_visible(c.oid), 1
