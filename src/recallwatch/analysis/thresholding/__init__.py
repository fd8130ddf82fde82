"""`threshold`, and what serves it alone."""
