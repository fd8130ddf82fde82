"""From any input to batches of joined rows. Monitors, the decision tools and `init` all read through here.

workspace   a DuckDB connection, a scratch folder and a memory budget
tables      any input as one relation; `opening` picks among those in `local` and `fetched`, and `nested` enters values
binding     which of its columns mean what; `values` finds their classes and slices
survey      a fingerprint of each day
pull        some days as batches that fit in memory; `reader` reads one
"""
