"""`compare`, and what serves it alone."""
