"""CSV, TSV and JSON Lines files as people save them, turned into typed Parquet.

Every field is read as text first. A column gets a type only from the role it is given, and only after all of its
values have been seen, so nothing depends on which rows a sample happened to hold.
"""
