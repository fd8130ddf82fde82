"""`audit`, and what serves it alone."""
