"""Data files as DuckDB relations: Parquet, and CSV, TSV, JSON Lines and workbooks as people save them.

Every field of a text file is read as text first. A column gets a type only from the role it is given, and only after
all of its values have been seen, so nothing depends on which rows a sample happened to hold.

folders         which files a path stands for; `relations` picks the reader for them
parquet         Parquet files where they lie; `parquet_copies` is for many small ones
text_copies     text files as Parquet, by `layout`, `delimited`, `json_lines` and `workbooks`
typed_text      those copies with types, by `numbers`, `times` and `words`
bundles         which files share a copy; `copies` keeps them from run to run
"""
