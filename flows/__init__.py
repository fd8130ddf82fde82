"""The daily run and the backfill."""
