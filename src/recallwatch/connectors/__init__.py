"""Rows that other libraries fetch: from S3, from Delta and Iceberg tables, and from databases through ADBC."""
