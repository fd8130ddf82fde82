"""The DuckDB file that holds tallies, monitoring tables and alerts."""
