"""`explain`, and what serves it alone."""
