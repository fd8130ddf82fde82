"""Reading predictions and labels from DuckDB databases and files."""
