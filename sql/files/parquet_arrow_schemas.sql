-- One row per file that pandas, polars or Arrow wrote, with the types that its columns had there.
SELECT file_name, value FROM parquet_kv_metadata({files}) WHERE key = 'ARROW:schema'
