"""Data files as DuckDB relations: Parquet as it is, and CSV, TSV and JSON Lines as people save them.

Every field of a text file is read as text first. A column gets a type only from the role it is given, and only after
all of its values have been seen, so nothing depends on which rows a sample happened to hold.
"""
