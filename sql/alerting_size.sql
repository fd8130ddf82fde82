-- One row: how many cells a monitor's `arrivals` have, and on how many days.
SELECT coalesce(sum(n_cells), 0), count(DISTINCT day) FROM internal.arrivals WHERE monitor = ?
