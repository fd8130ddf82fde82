"""Where a model got worse, and why: the rows that are kept for that, and the search over them. All of it is pure."""
